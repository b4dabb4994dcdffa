#include "file_transfers.h"

void rest_file_download(struct api_call *call)
{
    api_send_file(call, call->query, NULL);
}

void rest_file_get_archive(struct api_call *call)
{
    api_send_archive(call, call->query);
}

void rest_file_upload(struct api_call *call)
{
    api_receive_file(call, call->query, NULL);
}

void rest_file_put_archive(struct api_call *call)
{
    api_receive_archive(call, call->query);
}
