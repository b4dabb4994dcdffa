/* What ties a connection to the door that it came by. */
#pragma once

#include "connection.h"

/* Sets the connection's door and context. False if that door has been closed meanwhile. */
bool http_door_enter(struct http_connection *connection);
void http_door_leave(struct http_connection *connection);
