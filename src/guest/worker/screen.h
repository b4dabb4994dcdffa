/* A terminal as a person would see it, made by playing its output to libvterm. */
#pragma once

#include "request.h"

int operation_screen(struct request *request, struct error *err);
