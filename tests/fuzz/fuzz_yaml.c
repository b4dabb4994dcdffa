/* YAML with no table of fields and with one, for which an adapter's serves. */
#include "harness.h"
#include "hutch/core/agent.h"
#include "hutch/data/yaml.h"

void fuzz(const char *data, size_t size)
{
    struct error err;
    json_auto_t *plain = NULL;
    json_auto_t *adapter = NULL;
    if (yaml_load("a.yaml", data, size, NULL, &plain, &err) == 0)
        CHECK(json_is_object(plain));
    else
        CHECK(strncmp(err.message, "a.yaml:", strlen("a.yaml:")) == 0);
    if (yaml_load("a.yaml", data, size, agent_adapter_fields, &adapter, &err) < 0)
        return;
    CHECK(fields_check(agent_adapter_fields, adapter, &err) == 0);
    check_json(adapter);
    (void)agent_check_adapter(adapter, &err);
}
