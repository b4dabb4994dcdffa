"""Volumes in sessions: the mount, who has it, and what it outlives."""

DATA = "/mnt/user-data"


def test_a_volume_outlives_its_sessions_and_their_users(api):
    first = api.create(volume="kept")
    assert first.get()["volume"] == "kept"
    assert first.sh(f"ls {DATA}").split() == ["outputs", "tool-results", "uploads"]
    first.sh(f"cd {DATA}; mkdir outputs/d; echo 1 >outputs/d/a; echo 2 >tool-results/b")
    api.call("POST", "/v1/sessions", {"volume": "kept"}).error(409, "volume_busy")
    first.call("POST", "/reset").ok()
    for c in ["touch uploads/a", "mv uploads u", "mv outputs o", "mv /mnt /m"]:
        assert not first.exec(f"cd {DATA} && {c}", user="root")["ok"], c
    first.delete()
    command = f"cd {DATA}; echo 3 >>outputs/d/a; touch outputs/d/c; cat outputs/d/a tool-results/b"
    for _ in range(2):
        result = api.run(command, session={"volume": "kept", "user": "1234"})
        assert result["stderr"] == ""
    assert result["stdout"] == "1\n3\n3\n2\n"
