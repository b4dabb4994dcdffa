/* The functions of libcurl that we use, found at run time. */
#pragma once

#include <curl/curl.h>

struct libcurl {
    typeof(curl_global_init) *global_init;
    typeof(curl_easy_init) *easy_init;
    typeof(curl_easy_setopt) *easy_setopt;
    typeof(curl_easy_getinfo) *easy_getinfo;
    typeof(curl_easy_strerror) *easy_strerror;
    typeof(curl_easy_cleanup) *easy_cleanup;
    typeof(curl_easy_pause) *easy_pause;
    typeof(curl_slist_append) *slist_append;
    typeof(curl_slist_free_all) *slist_free_all;
    typeof(curl_multi_init) *multi_init;
    typeof(curl_multi_setopt) *multi_setopt;
    typeof(curl_multi_assign) *multi_assign;
    typeof(curl_multi_add_handle) *multi_add_handle;
    typeof(curl_multi_remove_handle) *multi_remove_handle;
    typeof(curl_multi_socket_action) *multi_socket_action;
    typeof(curl_multi_info_read) *multi_info_read;
};

/* NULL until http_client_load() has succeeded. */
extern const struct libcurl *libcurl;
