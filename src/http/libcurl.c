#include "libcurl.h"

#include "hutch/base/memory.h"
#include "hutch/http/client.h"

#include <dlfcn.h>
#include <string.h>

#define SYMBOL(name)                                                                               \
    {                                                                                              \
        "curl_" #name, offsetof(struct libcurl, name)                                              \
    }

static const struct {
    const char *name;
    size_t offset;
} symbols[] = {
    SYMBOL(global_init),      SYMBOL(easy_init),           SYMBOL(easy_setopt),
    SYMBOL(easy_getinfo),     SYMBOL(easy_strerror),       SYMBOL(easy_cleanup),
    SYMBOL(multi_init),       SYMBOL(multi_setopt),        SYMBOL(multi_assign),
    SYMBOL(multi_add_handle), SYMBOL(multi_remove_handle), SYMBOL(multi_socket_action),
    SYMBOL(multi_info_read),  SYMBOL(easy_pause),          SYMBOL(slist_append),
    SYMBOL(slist_free_all),
};

const struct libcurl *libcurl;

static int refuse(const char *cause, struct error *err)
{
    return error_hint(err, error_refuse(err, ERROR_UNSUPPORTED, "load libcurl: %s", cause),
                      "On Debian, install libcurl3-gnutls.");
}

int http_client_load(struct error *err)
{
    static struct libcurl functions;
    void *library = dlopen("libcurl-gnutls.so.4", RTLD_NOW);
    if (!library)
        library = dlopen("libcurl.so.4", RTLD_NOW);
    if (!library)
        return refuse(dlerror(), err);
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return refuse(dlerror(), err);
        memcpy((char *)&functions + symbols[i].offset, &address, sizeof(address));
    }
    CURLcode code = functions.global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK)
        return refuse(functions.easy_strerror(code), err);
    libcurl = &functions;
    return 0;
}
