/* The two file routes whose bodies are raw bytes. */
#pragma once

#include "hutch/api/call.h"

void rest_file_download(struct api_call *call);
void rest_file_upload(struct api_call *call);
void rest_file_get_archive(struct api_call *call);
void rest_file_put_archive(struct api_call *call);

/* Gives the answer that a call must have even when its client has gone. */
void rest_file_abandon(struct api_call *call);
