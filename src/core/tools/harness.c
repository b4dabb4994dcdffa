#include "harness.h"

#define EMBED(name, path)                                                                          \
    extern const char name[];                                                                      \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n"              \
            ".incbin \"src/guest/tools/" path "\"\n.byte 0\n.popsection")

EMBED(harness_python_prepare, "python/prepare.py");
EMBED(harness_python_call, "python/call.py");
EMBED(harness_javascript_prepare, "javascript/prepare.js");
EMBED(harness_javascript_call, "javascript/call.js");

json_t *harness_argv(enum tool_language language, enum harness harness)
{
    bool is_call = harness == HARNESS_CALL;
    if (language == TOOL_PYTHON)
        return json_pack("[sssss]", "python3", "-u", "-B", "-c",
                         is_call ? harness_python_call : harness_python_prepare);
    /* As a module, so that its names are not the tool's globals. */
    return json_pack("[sssss]", "node", "-e", "module._compile(process.argv[1],'/hutch:tool')",
                     "--", is_call ? harness_javascript_call : harness_javascript_prepare);
}
