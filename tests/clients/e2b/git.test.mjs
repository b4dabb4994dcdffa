// Every repository here, and the one server, is inside the sandbox.
import assert from 'node:assert/strict';
import test, { after } from 'node:test';

import { watchMethods } from './coverage.mjs';
import { sdk, waitFor } from './sdk.mjs';

// Serves the repositories in its directory to one user, by git's own CGI program.
const SERVER = `
import base64, http.server, os, subprocess
class Git(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Authorization"] != "Basic " + base64.b64encode(b"agent:secret").decode():
            self.wfile.write(b"HTTP/1.0 401 No\\r\\nWWW-Authenticate: Basic\\r\\n\\r\\n")
            return
        path, _, query = self.path.partition("?")
        env = dict(os.environ, GIT_PROJECT_ROOT=os.getcwd(), GIT_HTTP_EXPORT_ALL="1",
                   PATH_INFO=path,
                   QUERY_STRING=query, REQUEST_METHOD=self.command, REMOTE_USER="agent",
                   CONTENT_TYPE=self.headers.get("Content-Type", ""))
        reply = subprocess.check_output(["git", "http-backend"], input=body, env=env)
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n" + reply)
    do_POST = do_GET
server = http.server.HTTPServer(("127.0.0.1", 8000), Git)
print("ready", flush=True)
server.serve_forever()`;

const sandbox = await sdk.Sandbox.create();
after(() => sandbox.kill());
const { git, commands } = sandbox;
const sh = async (command, cwd) => (await commands.run(command, { cwd })).stdout;
const checkCoverage = watchMethods(
    [git],
    [
        'runGit',
        'runShell',
        'getRemoteUrl',
        'resolveRemoteName',
        'withRemoteCredentials',
        'hasUpstream',
    ],
);
await git.configureUser('Agent', 'agent@example.com');

async function commitFile(path, name) {
    await sh(`echo ${name} > ${name}`, path);
    await git.add(path);
    await git.commit(path, `Add ${name}`);
}

async function newRepository(path) {
    await git.init(path, { initialBranch: 'main' });
    await commitFile(path, 'first');
    return path;
}

test('settings are kept, for the user or for one repository', async () => {
    const path = await newRepository('settings');
    await git.setConfig('user.name', "It's local", { scope: 'local', path });
    assert.equal(await git.getConfig('user.name', { scope: 'local', path }), "It's local");
    assert.equal(await git.getConfig('user.name'), 'Agent');
    assert.equal(await git.getConfig('no.such'), undefined);
});

test('changes are staged, unstaged, undone and committed', async () => {
    const path = await newRepository('changes');
    const changes = async () =>
        (await git.status(path)).fileStatus.map(({ name, staged }) => [name, staged]);
    await sh('echo more >> first; echo new > second', path);
    await git.add(path, { files: ['second'] });
    assert.deepEqual(await changes(), [
        ['first', false],
        ['second', true],
    ]);
    await git.restore(path, { paths: ['first'] });
    await git.commit(path, 'Two', { authorName: 'Other', authorEmail: 'other@example.com' });
    assert.equal((await git.status(path)).isClean, true);
    assert.equal(await sh('git log --format=%an:%s', path), 'Other:Two\nAgent:Add first\n');
    await git.reset(path, { mode: 'soft', target: 'HEAD~' });
    assert.deepEqual(await changes(), [['second', true]]);
    await assert.rejects(git.status('/tmp'), { exitCode: 128, stderr: /not a git repository/ });
});

test('branches are made, entered and deleted', async () => {
    const path = await newRepository('branches');
    await git.createBranch(path, 'topic');
    await commitFile(path, 'second');
    assert.deepEqual(await git.branches(path), {
        branches: ['main', 'topic'],
        currentBranch: 'topic',
    });
    await git.checkoutBranch(path, 'main');
    await assert.rejects(git.deleteBranch(path, 'topic'), { stderr: /not fully merged/ });
    await git.deleteBranch(path, 'topic', { force: true });
    await assert.rejects(git.checkoutBranch(path, 'topic'), sdk.CommandExitError);
});

test('commits go to a remote and come back', async () => {
    const path = await newRepository('ours');
    await git.init('shared.git', { bare: true, initialBranch: 'main' });
    await git.remoteAdd(path, 'origin', '/home/user/shared.git');
    assert.equal(await git.remoteGet(path, 'origin'), '/home/user/shared.git');
    assert.equal(await git.remoteGet(path, 'other'), undefined);
    await assert.rejects(git.pull(path), sdk.GitUpstreamError);
    await git.push(path, { remote: 'origin', branch: 'main' });
    await git.clone('/home/user/shared.git', { path: 'theirs' });
    await commitFile('theirs', 'second');
    await git.push('theirs');
    await git.pull(path);
    assert.equal(await sh('ls', path), 'first\nsecond\n');
    await assert.rejects(git.clone('/home/user/none.git'), { exitCode: 128 });
});

test('credentials are used for one call, or stored', async () => {
    await sh(`git clone --bare ${await newRepository('private')} private.git`);
    const server = await commands.run('python3 -c "$SERVER"', {
        background: true,
        envs: { SERVER },
    });
    await waitFor(() => server.stdout, 'the server');
    const url = 'http://127.0.0.1:8000/private.git';
    const credentials = { username: 'agent', password: 'secret' };
    await assert.rejects(git.clone(url, { path: 'copy' }), sdk.GitAuthError);
    await git.clone(url, { path: 'copy', ...credentials });
    await commitFile('copy', 'second');
    await assert.rejects(git.push('copy'), sdk.GitAuthError);
    await git.push('copy', credentials);
    assert.equal(await git.remoteGet('copy', 'origin'), url);
    await git.dangerouslyAuthenticate({ ...credentials, host: '127.0.0.1:8000', protocol: 'http' });
    await git.clone(url, { path: 'stored' });
    assert.equal(await sh('ls', 'stored'), 'first\nsecond\n');
});

test('every method was called', checkCoverage);
