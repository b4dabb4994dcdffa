/* The REST front: hutch's own routes, and the hosts of links. It holds no policy. */
#pragma once

#include "hutch/api/api.h"

void rest_on_request(struct api *api, struct http_request *request);
/* For struct broker_front, with the struct api as its context. */
void rest_on_inside_request(void *context, struct http_request *request, struct session *session);
