"""Gives the template `served` its services, and watches them in a session."""

from harness import wait_for

FOREVER = "exec sleep 1000"


def put(api, *services, **fields):
    return api.call("PUT", "/v1/templates/served", {"services": services, **fields}).ok()


def marking(name, before="", **fields):
    """A service that is ready once it has done `before`."""
    return {"name": name, "command": f"{before}\ntouch /tmp/{name}; {FOREVER}",
            "ready": {"path": f"/tmp/{name}"}, **fields}


def services(session):
    return {item["name"]: item for item in session.call("GET", "/services").ok()["services"]}


def await_service(session, name, **wanted):
    def found():
        service = services(session)[name]
        return service if wanted.items() <= service.items() else None

    return wait_for(found, f"{name} to have {wanted}")


def output(session, service):
    return session.call("GET", f"/processes/{service['process_id']}/output").ok()["data"]
