/* The two file routes whose bodies are raw bytes. */
#pragma once

#include "hutch/api/transfers.h"

void rest_file_download(struct api_call *call);
void rest_file_upload(struct api_call *call);
void rest_file_get_archive(struct api_call *call);
void rest_file_put_archive(struct api_call *call);
