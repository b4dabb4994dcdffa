#include "tools.h"

void mcp_tools_list(struct mcp_request *request)
{
    mcp_answer(request, json_pack("{s[]}", "tools"));
}

void mcp_tools_call(struct mcp_request *request)
{
    mcp_fail(request, MCP_INVALID_PARAMS, "there is no such tool");
}
