// The official SkillsClient, which checks each entry, and each file's size and digest.
import assert from 'node:assert/strict';
import { after, describe, it } from 'node:test';

import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { SkillsClient } from '@modelcontextprotocol/client/ext/skills';

const { HUTCH_URL, HUTCH_KEY, MCP_ROUTE, SKILLS } = process.env;
const DEMO = 'skill://demo/SKILL.md';

for (const [revision, options] of [
  ['2025-11-25', {}],
  ['2026-07-28', { versionNegotiation: { mode: 'auto' } }],
]) {
  const client = new Client({ name: 'test', version: '1' }, options);
  await client.connect(new StreamableHTTPClientTransport(new URL(MCP_ROUTE, HUTCH_URL), {
    requestInit: { headers: { Authorization: `Bearer ${HUTCH_KEY}` } },
  }));
  const skills = new SkillsClient(client);

  describe(revision, () => {
    after(() => client.close());

    it('finds the extension', () => {
      assert.equal(client.getNegotiatedProtocolVersion(), revision);
      assert.ok(skills.supported && skills.directoryRead);
    });

    it('verifies every file of every skill, the shipped ones too', async () => {
      const listed = (await skills.list()).skills;
      assert.deepEqual(listed.map((skill) => skill.frontmatter.name), SKILLS.split(','));
      for (const skill of listed) {
        assert.deepEqual((await skills.get(skill.uri)).skill, skill);
        for (const { uri } of skill.resources) {
          assert.ok((await skills.read(skill, uri)).verified, uri);
        }
      }
    });

    it('reads exact bytes by relative paths', async () => {
      const { skill } = await skills.get(DEMO);
      const main = await skills.read(skill, 'SKILL.md');
      assert.deepEqual(main.frontmatter, { name: 'demo', description: 'Does it.' });
      assert.equal((await skills.read(skill, 'references/a b.md')).text, 'naïve\r\n');
      assert.deepEqual([...(await skills.read(skill, 'logo.bin')).bytes], [0, 255]);
    });

    it('walks directories', async () => {
      const names = async (uri) =>
        (await skills.readDirectory(uri)).resources.map((entry) => entry.name).sort();
      assert.deepEqual(await names('skill://demo'),
        ['SKILL.md', 'logo.bin', 'references', 'scripts']);
      assert.deepEqual(await names('skill://demo/scripts'), ['run.sh']);
    });

    it('is refused what is not there', async () => {
      await assert.rejects(skills.get('skill://missing/SKILL.md'), { code: -32602 });
      await assert.rejects(skills.readDirectory('skill://demo/missing'), { code: -32602 });
    });
  });
}
