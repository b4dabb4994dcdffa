// Loaded before an example, this takes the place of its model. The script writes a program, meets
// its error, mends it and looks at its chart, and checks what it is told at each step.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { setDefaultModelProvider } from '@openai/agents';
import {
    ScriptedModel, assistantMessage, functionCall, modelResponder,
} from '@openai/agents/testing';

const PROGRAM = `import matplotlib.pyplot as plt
stock = {"pears": 7, "plums": 12, "figs": 3}
plt.figure(figsize=(4, 3), dpi=100)
plt.bar(stock.keys(), stok.values(), color="#ff0000")
plt.savefig("chart.png")
print("total", sum(stock.values()))
`;
const WRONG = PROGRAM.split('\n')[3];
const RIGHT = WRONG.replace('stok', 'stock');

let calls = 0;
const call = (name, fields) => functionCall(name, fields, { callId: `call-${++calls}` });
const patch = (type, diff) => ({
    type: 'apply_patch_call',
    callId: `call-${++calls}`,
    status: 'completed',
    operation: { type, path: 'chart.py', diff },
});

const actions = {
    functions: {
        write: () => call('write_file', { path: 'chart.py', text: PROGRAM }),
        run: () => call('shell', { command: 'python3 chart.py' }),
        mend: () => call('write_file', { path: 'chart.py', text: PROGRAM.replace(WRONG, RIGHT) }),
        look: () => call('view_png', { path: 'chart.png' }),
    },
    mcp: {
        write: () => call('create_file', { path: 'chart.py', file_text: PROGRAM }),
        run: () => call('bash_tool', { command: 'python3 chart.py' }),
        mend: () => call('str_replace', { path: 'chart.py', old_str: WRONG, new_str: RIGHT }),
        look: () => call('view', { path: 'chart.png' }),
    },
    e2b: {
        write: () => patch('create_file', PROGRAM.trimEnd().replace(/^/gm, '+')),
        run: () => call('exec_command', { cmd: 'python3 chart.py' }),
        mend: () => patch('update_file', `@@\n-${WRONG}\n+${RIGHT}\n`),
        look: () => call('view_image', { path: 'chart.png' }),
    },
}[process.env.TOOLS];

/** A step that checks the output of the last call, and then answers. */
const after = (check, answer) => modelResponder(({ request }) => {
    check(request.input.at(-1).output);
    return [answer()];
});

const says = (pattern) => (output) => assert.match(JSON.stringify(output), pattern);

function keepChart(output) {
    const { image } = output.find((part) => part.type === 'input_image');
    const [header, data] = image.split(',');
    assert.equal(header, 'data:image/png;base64');
    writeFileSync(process.env.CHART, Buffer.from(data, 'base64'));
}

const model = new ScriptedModel([
    [actions.write()],
    [actions.run()],
    after(says(/NameError: name 'stok' is not defined/), actions.mend),
    [actions.run()],
    after(says(/total 22/), actions.look),
    after(keepChart, () => assistantMessage('Plums lead.')),
]);
setDefaultModelProvider({ getModel: () => model });
