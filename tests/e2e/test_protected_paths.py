"""The paths that file calls leave alone."""

FILES = [".bashrc", ".bash_profile", ".zshrc", ".zprofile", ".profile", ".gitconfig", ".gitmodules",
         ".mcp.json"]
DIRECTORIES = [".git/hooks", ".claude", ".claude-code", ".codex", ".opencode", ".vscode", ".idea",
               ".ssh", ".aws", ".gcp", ".kube"]


def put(session, path, **query):
    return session.call("PUT", "/files", b"changed", path=path, **query)


def post(session, verb, source, to, **fields):
    return session.call("POST", f"/files/{verb}",
                        {"from": source, "to": to, "overwrite": True, **fields})


def refused(reply):
    return reply.error(403, "protected_path")["message"]


def snapshot(session):
    return session.sh("find /workspace /home -printf '%p %y %s %l\\n' | sort")


def test_each_is_refused_at_any_depth(session):
    before = snapshot(session)
    for name in FILES + [f"{directory}/deep/file" for directory in DIRECTORIES]:
        for path in [f"/workspace/{name}", f"/home/user/a/b/{name}"]:
            assert path in refused(put(session, path))
    for path in ["~/bin/ls", "~/.local/bin/ls", "/home/user/bin/ls", "/root/.local/bin/ls"]:
        for user in ["user", "root"]:
            refused(put(session, path, user=user))
    assert snapshot(session) == before


def test_their_neighbours_are_free(session):
    for path in [".git/hooks/pre-commit.sample", ".git/HEAD", ".bashrc.bak", "bin/ls", "hooks/x",
                 "~/.local/share/x", "~/project/bin/ls", ".ssh/../plain"]:
        put(session, path).ok()


def test_every_call_is_checked_but_reading(session):
    session.sh("mkdir .ssh; echo key >.ssh/id; echo old >.bashrc; touch plain")
    before = snapshot(session)
    for path in [".bashrc", ".ssh/id"]:
        for reply in [put(session, path), session.call("DELETE", "/files", path=path),
                      post(session, "move", path, "away"), post(session, "move", "plain", path),
                      post(session, "copy", "plain", path)]:
            assert f"/workspace/{path}" in refused(reply)
    for path in [".ssh/new", ".profile", ".profile/new"]:
        refused(session.call("POST", "/files/mkdir", {"path": path}))
    assert snapshot(session) == before
    assert session.read(".ssh/id") == b"key\n"
    post(session, "copy", ".bashrc", "backup").ok()


def test_symlinks_and_dots_lead_nowhere_new(session):
    session.sh("""mkdir -p .ssh/sub dotfiles store/hooks repo ~/bin; touch plain dotfiles/rc
        ln -s .bashrc innocent; ln -s innocent twice; ln -s .ssh keys; ln -s .ssh/sub inner
        ln -s dotfiles/rc .zshrc; ln -s .zshrc middle; ln -s ../store repo/.git; ln -s ~ house""")
    before = snapshot(session)
    for path in ["innocent", "twice", "keys/id", "inner/../id", "missing/../.bashrc", ".zshrc",
                 "middle", "repo/.git/hooks/pre-push", "house/bin/ls", ".git//hooks/./x",
                 "/proc/self/cwd/keys/id", ".git/hooks/x.sample/../x"]:
        refused(put(session, path))
        refused(post(session, "copy", "plain", path))
    refused(post(session, "move", "plain", "keys/id"))
    assert snapshot(session) == before
    session.call("DELETE", "/files", path="innocent").ok(204)


def test_a_tree_cannot_be_put_so_as_to_make_one(session):
    session.sh("""mkdir -p loose/hooks loose/bin project/.vscode; ln -s loose link
        touch loose/hooks/pre-commit loose/bin/ls project/.vscode/tasks.json project/.mcp.json""")
    before = snapshot(session)
    for verb in ["move", "copy"]:
        for source, to, made in [("loose", ".git", ".git/hooks/pre-commit"),
                                 ("loose/hooks", "a/.git/hooks", "a/.git/hooks/pre-commit"),
                                 ("loose", "~/.local", ".local/bin/ls"),
                                 ("loose/bin", "~/bin", "/home/user/bin/ls"),
                                 ("loose", ".ssh", ".ssh/bin/ls"),
                                 ("project/.vscode", ".vscode", "/workspace/.vscode/tasks.json"),
                                 ("link", ".git", ".git"), ("link", ".ssh", ".ssh")]:
            assert made in refused(post(session, verb, source, to))
    message = refused(post(session, "copy", "project", "again"))
    assert "/workspace/again/.mcp.json, /workspace/again/.vscode/tasks.json" in message
    assert snapshot(session) == before


def test_a_long_list_says_how_many_more(session):
    session.sh("mkdir many; cd many; seq -w 1000 | xargs touch")
    message = refused(post(session, "move", "many", ".aws"))
    assert message.endswith(f" and {1000 - message.count('/workspace/.aws/')} more")


def test_a_whole_parent_can_be_moved_and_deleted(session):
    session.sh("mkdir -p a/.git/hooks a/.ssh; touch a/.git/hooks/pre-commit a/.ssh/id a/.bashrc")
    post(session, "move", "a", "b").ok()
    post(session, "move", "b", "/dev/shm/c").ok()
    post(session, "move", "/dev/shm/c/.git", "d/.git").ok()
    session.sh("test -e d/.git/hooks/pre-commit -a -e /dev/shm/c/.ssh/id")
    for path in ["d", "/dev/shm/c"]:
        session.call("DELETE", "/files", path=path, recursive=True).ok(204)


def test_allow_protected_lets_it_through_and_is_logged(session, daemon):
    put(session, ".bashrc", allow_protected=True).ok()
    post(session, "copy", ".bashrc", ".ssh/config", allow_protected=True).ok()
    session.call("POST", "/files/move", {"from": ".bashrc", "to": ".zshrc"},
                 allow_protected=True).ok()
    session.call("POST", "/files/mkdir", {"path": ".kube/cache", "allow_protected": True}).ok()
    refused(session.call("DELETE", "/files", path=".zshrc", allow_protected=False))
    reply = session.call("DELETE", "/files", path=".zshrc", allow_protected=True)
    reply.ok(204)
    assert session.sh("ls -A; cat .ssh/config") == ".kube\n.ssh\nchanged"
    lines = [line for line in daemon.log.splitlines()
             if "allow_protected:" in line and session.id in line]
    assert len(lines) == 5
    assert reply.headers["X-Request-Id"] in lines[-1] and "delete .zshrc" in lines[-1]
