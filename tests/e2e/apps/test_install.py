"""`make install` and `make deb`, from a clone that is gone by the time that they are tried."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

import harness
from harness import PATIENCE, ROOT

# Those of the make that runs the tests would reach the one that they run.
VARIABLES = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/nonexistent", "LC_ALL": "C.UTF-8",
             "NPM_CONFIG_USERCONFIG": str(Path.home() / ".npmrc")}


def run(*words, cwd=None, **variables):
    done = subprocess.run(list(map(str, words)), cwd=cwd, env={**VARIABLES, **variables}, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=900 * PATIENCE)
    assert done.returncode == 0, (words, done.stdout[-3000:], done.stderr[-3000:])
    return done


def files_in(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*")
                  if not path.is_dir())


def commit_the_tree(repository):
    """The work tree as it is, which need not be committed or have a history."""
    shutil.copytree(ROOT, repository, symlinks=True,
                    ignore=lambda at, _: [".git", "build"] if Path(at) == ROOT else [])
    for words in [["init"], ["add", "."], ["commit", "-m", "All"]]:
        run("git", "-c", "user.name=test", "-c", "user.email=test@hutch.invalid", *words,
            cwd=repository)


@pytest.fixture(scope="module")
def place(scratch):
    """Has `prefix` and hutch.deb, and `staged`, where it was installed twice and uninstalled."""
    place = Path(tempfile.mkdtemp(dir=scratch))
    clone = place / "clone"
    commit_the_tree(place / "origin")
    run("git", "clone", f"file://{place}/origin", clone)
    run("make", "install", f"PREFIX={place}/prefix", cwd=clone)
    run("make", "deb", cwd=clone)
    next(clone.glob("build/hutch_*.deb")).rename(place / "hutch.deb")

    staged = place / "staged"
    run("make", "install", f"DESTDIR={staged}", cwd=clone)
    assert "ExecStart=/usr/local/sbin/hutchd --config /etc/hutch/hutch.yaml" in \
        (staged / "usr/local/lib/systemd/system/hutch.service").read_text()
    (staged / "etc/hutch/hutch.yaml").write_text("log_level: debug\n")
    for target in ["install", "uninstall"]:
        run("make", target, f"DESTDIR={staged}", cwd=clone)
    shutil.rmtree(clone)
    shutil.rmtree(place / "origin")
    return place


@pytest.fixture
def installed(place, own_daemon, monkeypatch):
    """A daemon from the prefix, and the variables with which its `hutch` is found and finds it."""
    monkeypatch.setattr(harness, "BUILD", place / "prefix/sbin")
    daemon = own_daemon((place / "prefix/etc/hutch/hutch.yaml").read_text())
    assert daemon.process.args[0] == f"{place}/prefix/sbin/hutchd"
    return {"PATH": f"{place}/prefix/bin:{VARIABLES['PATH']}", "HUTCH_STATE_DIR": str(daemon.state)}


def test_it_does_its_main_job_without_the_clone(installed, tmp_path):
    shutil.copytree(ROOT / "tests/e2e/samples/wordcount", tmp_path / "project")
    (tmp_path / "sum.py").write_text("print(sum(range(10)))")
    done = run("sh", "-ec", """hutch new --name work >/dev/null
                               hutch cp project sum.py work:
                               hutch exec work -w project make >/dev/null
                               hutch exec work python3 sum.py
                               hutch cp work:project/wordcount built
                               hutch rm work""", cwd=tmp_path, **installed)
    assert done.stdout == "45\n"
    assert (tmp_path / "built").read_bytes().startswith(b"\x7fELF")


def test_the_adapters_of_sub_agents_are_installed(installed):
    done = run("sh", "-ec", """hutch new --name work >/dev/null
                               hutch agent work codex task 2>&1 || hutch rm work""", **installed)
    assert "through the upstream openai" in done.stdout


def test_only_an_operators_configuration_outlives_install_and_uninstall(place):
    assert files_in(place / "staged") == ["etc/hutch/hutch.yaml"]
    assert (place / "staged/etc/hutch/hutch.yaml").read_text() == "log_level: debug\n"


def test_the_licences_of_the_consoles_packages_are_installed(place):
    text = (place / "prefix/share/doc/hutch/console-licenses.txt").read_text()
    assert "Mozilla Public License" in text


def test_lintian_accepts_the_package(place):
    run("lintian", "--fail-on", "error,warning", place / "hutch.deb")


def test_the_package_depends_on_the_libcurl_that_the_daemon_loads_by_name(place):
    depends = run("dpkg-deb", "--field", place / "hutch.deb", "Depends").stdout
    assert re.search(r"\blibcurl(3-gnutls|3t64-gnutls|4|4t64)\b", depends), depends


def test_the_links_in_the_packages_pages_for_operators_resolve(place, tmp_path):
    run("dpkg-deb", "--extract", place / "hutch.deb", tmp_path)
    top = tmp_path / "usr/share/doc/hutch"
    for name in ["README", "docs/install", "docs/operating", "docs/failures", "docs/backup"]:
        page = top / f"{name}.md"
        links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
        assert links, name
        for path, anchor in links:
            text = (page.parent / (path or page.name)).read_text(errors="replace")
            headings = re.findall(r"(?m)^#+ (.*)", text)
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not anchor or anchor in anchors, (name, path, anchor)


def test_the_manual_pages_name_every_verb_option_and_key(place):
    def render(page):
        done = run("man", "--warnings", "-M", place / "prefix/share/man", page, MANWIDTH="200")
        assert done.stderr == "" and not re.search("@[A-Z]+@", done.stdout)
        return done.stdout

    def options(*words):
        return set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", run(*words, "--help").stdout, re.M))

    hutch, page = place / "prefix/bin/hutch", render("hutch")
    listed = run(hutch, "--help").stdout.split("Verbs:\n")[1].split("\n\n")[0]
    for verb in [line.split("  ")[1] for line in listed.splitlines()]:
        section = re.search(rf"^   hutch {verb}\b.*?(?=^   hutch |^\S)", page, re.M | re.S)[0]
        own = options(hutch, *verb.split()) - options(hutch)
        assert [name for name in own if name not in section] == []
    page = render("hutchd")
    assert [name for name in options(place / "prefix/sbin/hutchd") if name not in page] == []
    keys = yaml.safe_load(re.sub(r"(?m)^#(?! \S|$)", "", (ROOT / "config/hutch.yaml").read_text()))
    page = render("hutch.yaml")
    assert "listen" in keys and [key for key in keys if f"\n         {key}:" not in page] == []


BASH = """. "$0/share/bash-completion/completions/hutch"
COMP_LINE=$1 COMP_POINT=${#1}; _hutch; printf '%s\\n' "${COMPREPLY[@]}"
"""
# zsh completes only in its line editor, so this types into one and prints the line that results.
ZSH = r"""zmodload zsh/zpty; zpty shell zsh -fi
zpty -w shell "fpath=($0/share/zsh/site-functions \$fpath); autoload compinit; compinit -uD"
zpty -w shell "$1"$'\t\C-aprint -r \\< \C-e \\>'
zpty -r shell line '*< hutch*>*'; zpty -d shell; line=${line##*< }; print -r -- ${line% >*}"""


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion(place, installed, tmp_path, shell):
    run("hutch", "new", "--name", "work", **installed)
    (tmp_path / "notes.txt").touch()
    for line, word in [("hutch dra", "drain"), ("hutch --json drain --of", "--off"),
                       ("hutch exec -u root wo", "work"), ("hutch stop a b wo", "work"),
                       ("hutch templ", "template"), ("hutch help template l", "ls"),
                       ("hutch template ls --jso", "--json"),
                       ("hutch cp not", "notes.txt"), ("hutch cp notes.txt wo", "work:"),
                       ("hutch run -f not", "notes.txt"), ("hutch exec work ls --jso", None)]:
        script = {"bash": BASH, "zsh": ZSH}[shell]
        found = run(shell, "-c", script, place / "prefix", line, cwd=tmp_path, TERM="xterm",
                    **installed).stdout.split()
        if shell == "bash":
            assert found == ([word] if word else []), line
        else:
            assert found == (line.split()[:-1] + [word] if word else line.split())
