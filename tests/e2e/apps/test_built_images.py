"""The images that the recipes `base` and `office` make."""

import re

import pytest

PACKAGE = """mkdir -p p/DEBIAN p/usr/bin
printf '%s\\n' 'Package: greet' 'Version: 1' 'Architecture: all' 'Maintainer: nobody' \\
    'Description: greets' > p/DEBIAN/control
printf '#!/bin/sh\\necho greetings\\n' > p/usr/bin/greet
printf '#!/bin/sh\\nuseradd --system greeter\\n' > p/DEBIAN/postinst
chmod 755 p/usr/bin/greet p/DEBIAN/postinst
dpkg-deb --root-owner-group --build p greet.deb"""
WHEEL = """mkdir wave && cd wave && echo 'def main(): print("waves")' > waving.py
cat > setup.py <<END
import setuptools
setuptools.setup(name="waving", version="1", py_modules=["waving"],
                 entry_points={"console_scripts": ["waving = waving:main"]})
END
pip wheel --no-index --no-build-isolation -w .. ."""
MODULE = """mkdir m && cd m
echo '{"name": "nod", "version": "1.0.0", "bin": "n.js"}' > package.json
printf '#!/usr/bin/env node\\nconsole.log("nods", 6 * 7)\\n' > n.js
npm pack && npm install --global --offline --no-audit ./nod-1.0.0.tgz"""


@pytest.fixture
def base(base_api):
    return base_api.create(image="base")


def test_the_user_owns_a_home_and_the_workspace(base):
    assert base.sh("id; echo $HOME $PWD $LANG; stat -c %U ~ .").split("\n") == \
        ["uid=1000(user) gid=1000(user) groups=1000(user)", "/home/user /workspace C.UTF-8", "user",
         "user", ""]


def test_root_installs_a_package_and_renames_a_directory_of_the_image(base, base_api):
    base.sh(PACKAGE)
    base.sh("apt-get install -y ./greet.deb && dpkg --audit", user="root")
    assert base.sh("greet; id -un greeter") == "greetings\ngreeter\n"
    listing = base.sh("cd /usr/share/git-core && find . | sort")
    base.sh("""python3 -c 'import os; os.rename("/usr/share/git-core", "/opt/moved")'""",
            user="root")
    assert base.sh("test ! -e /usr/share/git-core && cd /opt/moved && find . | sort") == listing
    base_api.create(image="base").sh("test -d /usr/share/git-core && test ! -e /usr/bin/greet")


def test_the_user_installs_with_pip_in_a_venv_and_outside_one(base):
    base.sh(WHEEL)
    base.sh("python3 -m venv v && v/bin/pip install --no-index waving-*.whl")
    assert base.sh("v/bin/waving; command -v waving || echo absent") == "waves\nabsent\n"
    base.sh("pip install --no-index waving-*.whl")
    assert base.sh("waving; python -c 'import waving; print(waving.__file__[:17])'") == \
        "waves\n/home/user/.local\n"


def test_the_compiler_git_node_and_npm_work(base):
    base.put("a.c", b'#include <stdio.h>\nint main(void) { printf("%d\\n", 6 * 7); }\n')
    assert base.sh("make -s a && ./a && g++ -o b a.c && ./b") == "42\n42\n"
    assert base.sh("git init -q && git add a.c && git -c user.name=u -c user.email=u@example.org "
                   "commit -qm first && git log --format=%s") == "first\n"
    base.sh(MODULE)
    assert base.sh("nod") == "nods 42\n"
    base.sh("curl --version && test -s /etc/ssl/certs/ca-certificates.crt")


def test_nothing_of_the_host_is_in_the_image(base):
    sources = base.sh("cat /etc/apt/sources.list").splitlines()
    assert [line.split()[1].split("/")[2] for line in sources] == ["deb.debian.org"] * 3
    assert base.sh("find /etc/apt/sources.list.d /etc/apt/auth.conf* /var/lib/apt/lists /var/log "
                   "/var/cache/apt /tmp -type f", user="root") == ""
    assert not re.search(r'(?im)^(Acquire::(http|Check)|Dir::Etc::netrc "/)',
                         base.sh("apt-config dump", user="root"))
    assert base.sh("cat /etc/hostname /etc/resolv.conf") == "sandbox\nnameserver 127.0.0.1\n"


def test_office_has_its_caches_made(office_api):
    session = office_api.create(image="office")
    assert "CJK" in session.sh("fc-match :lang=ja")
    session.sh("touch began; python3 -c 'import pandas, matplotlib.pyplot, docx, openpyxl'; "
               "fc-list > /dev/null", user="root")
    assert session.sh("find /var/cache/fontconfig /root /usr/lib/python3* -type f -newer began",
                      user="root") == ""
    assert "LibreOffice" in session.sh("soffice --version; node --version")
