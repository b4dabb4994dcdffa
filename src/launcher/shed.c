#include "shed.h"

#include "hutch/base/memory.h"

#include <link.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const unused[] = {
    "/libffi.",    "/libgmp.",        "/libgnutls.", "/libhogweed.", "/libidn2.",
    "/libnettle.", "/libmicrohttpd.", "/libnss_",    "/libp11-kit.", "/libsqlite3.",
    "/libtasn1.",  "/libunistring.",  "/libuv.",
};

static int on_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    (void)context;
    size_t at = 0;
    while (at < COUNT_OF(unused) && !strstr(object->dlpi_name, unused[at]))
        at++;
    uintptr_t page_mask = (uintptr_t)getpagesize() - 1;
    for (size_t i = 0; at < COUNT_OF(unused) && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD)
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers. */
            (void)madvise((void *)(start & ~page_mask), (start & page_mask) + segment->p_memsz,
                          MADV_DONTFORK);
    }
    return 0;
}

void shed_libraries(void)
{
#ifndef __SANITIZE_ADDRESS__
    /* A sanitizer reads every library's headers to print a report. */
    (void)dl_iterate_phdr(on_object, NULL);
    (void)malloc_trim(0);
#else
    (void)on_object;
#endif
}
