// The results that come as data: `json`, `data` and `chart`.
import assert from 'node:assert/strict';
import test, { after } from 'node:test';

import { Sandbox } from '@e2b/code-interpreter';

const sandbox = await Sandbox.create();
after(() => sandbox.kill());
await sandbox.runCode('import datetime, matplotlib.pyplot as plt, numpy, pandas');

async function only(code) {
    const { results, error, logs } = await sandbox.runCode(code);
    assert.deepEqual([error, logs.stderr, results.length], [undefined, [], 1]);
    return results[0];
}

const chart = async (code) => (await only(`${code}\nplt.show()`)).chart;

test('a list or a dict is JSON, if it can be', async () => {
    const { json } = await only(
        '{1: (None, numpy.arange(2), float("nan")), "at": datetime.date(2020, 1, 2)}',
    );
    assert.deepEqual(json, { 1: [null, [0, 1], null], at: '2020-01-02' });
    for (const code of ['[object()]', 'loop = []; loop.append(loop); loop', '"text"']) {
        assert.deepEqual(
            (await only(code)).formats().filter((name) => name === 'json'),
            [],
        );
    }
});

test('a table has its columns', async () => {
    const { data, html } = await only(
        'pandas.DataFrame({"n": [1, 2], 7: ["a", None], ' +
            '"at": pandas.to_datetime(["2020-01-02", None])})',
    );
    assert.deepEqual(data, { n: [1, 2], 7: ['a', null], at: ['2020-01-02T00:00:00', null] });
    assert.match(html, /<table/);
});

test('data past the limit is left out, with a word, and the rest is kept', async () => {
    const { results, logs } = await sandbox.runCode(
        'for _ in range(3): display([0] * 70000)\nplt.plot(range(200000));',
    );
    assert.deepEqual(
        results.map(({ json, chart }) => json?.length ?? chart),
        [70000, 70000, undefined, undefined],
    );
    assert.ok(results[2].text && results[3].png);
    assert.match(logs.stderr.join(''), /too large/);
});

test('lines have their points, labels, units and ticks', async () => {
    assert.deepEqual(
        await chart(`
plt.plot([1, 10], [3, 4], label="own"); plt.plot([1], [5]); plt.axhline(4); plt.xscale("log")
plt.title("T"); plt.xlabel("Time (s)"); plt.ylabel("Mass [kg]")
plt.xticks([1, 10], ["a", "b"]); plt.yticks([3])`),
        {
            type: 'line',
            title: 'T',
            elements: [
                {
                    label: 'own',
                    points: [
                        [1, 3],
                        [10, 4],
                    ],
                },
                { label: 'Line 1', points: [[1, 5]] },
            ],
            x_label: 'Time (s)',
            x_unit: 's',
            x_scale: 'log',
            x_ticks: [1, 10],
            x_tick_labels: ['a', 'b'],
            y_label: 'Mass [kg]',
            y_unit: 'kg',
            y_scale: 'linear',
            y_ticks: [3],
            y_tick_labels: ['3'],
        },
    );
});

test('an axis can hold times or categories', async () => {
    const line = await chart(
        'plt.plot(numpy.array(["2020-01-01", "2020-01-09"], "datetime64[ns]"), ["a", "b"])',
    );
    assert.deepEqual(
        [line.x_scale, line.y_scale, line.x_ticks[0]],
        ['datetime', 'categorical', '2020-01-01T00:00:00+00:00'],
    );
    assert.deepEqual(line.elements[0].points, [
        ['2020-01-01T00:00:00', 'a'],
        ['2020-01-09T00:00:00', 'b'],
    ]);
});

test('a scatter plot is one chart, even with a colour bar', async () => {
    const { type, elements } = await chart(
        'plt.scatter([1, 2], [3, 4], c=[0, 1], label="dots"); plt.colorbar()',
    );
    assert.deepEqual(
        [type, elements],
        [
            'scatter',
            [
                {
                    label: 'dots',
                    points: [
                        [1, 3],
                        [2, 4],
                    ],
                },
            ],
        ],
    );
});

test('bars are read in either direction, in groups, and when all are as tall', async () => {
    for (const [draw, name] of [
        ['bar', 'xlabel'],
        ['barh', 'ylabel'],
    ]) {
        const {
            type,
            x_label: label,
            elements,
        } = await chart(
            `plt.${draw}(["a", "b"], [2, 2]); plt.${draw}(["b"], [-1], label="own")
plt.${name}("Who")`,
        );
        assert.deepEqual(
            [type, label, elements],
            [
                'bar',
                'Who',
                [
                    { label: 'a', group: 'Group 0', value: 2 },
                    { label: 'b', group: 'Group 0', value: 2 },
                    { label: 'b', group: 'own', value: -1 },
                ],
            ],
        );
    }
    const { elements } = await chart('plt.hist([1, 1, 3], bins=[0, 2, 4])');
    assert.deepEqual(
        elements.map(({ label, value }) => [label, value]),
        [
            ['1', 2],
            ['3', 1],
        ],
    );
});

test('a pie has its angles', async () => {
    assert.deepEqual(await chart('plt.pie([1, 3], labels=["a", "b"], shadow=True)'), {
        type: 'pie',
        title: null,
        elements: [
            { label: 'a', angle: 90, radius: 1 },
            { label: 'b', angle: 270, radius: 1 },
        ],
    });
});

test('boxes are read in either direction', async () => {
    for (const upright of ['True', 'False']) {
        const { type, elements } = await chart(
            `plt.boxplot([[1, 2, 3, 4, 50], [5, 5, 6, 7, 8]], vert=${upright}, patch_artist=True)`,
        );
        assert.deepEqual(
            [type, elements],
            [
                'box_and_whisker',
                [
                    {
                        label: '1',
                        min: 1,
                        first_quartile: 2,
                        median: 3,
                        third_quartile: 4,
                        max: 4,
                        outliers: [50],
                    },
                    {
                        label: '2',
                        min: 5,
                        first_quartile: 5,
                        median: 6,
                        third_quartile: 7,
                        max: 8,
                        outliers: [],
                    },
                ],
            ],
        );
    }
});

test('several plots are a superchart, and a figure that is the value comes once', async () => {
    const { chart: whole, png } = await only(
        'figure, (a, b) = plt.subplots(2); a.plot([1]); b.imshow([[1]]); ' +
            'figure.suptitle("All"); figure',
    );
    assert.deepEqual(
        [whole.type, whole.title, whole.elements.map(({ type }) => type)],
        ['superchart', 'All', ['line', 'unknown']],
    );
    assert.ok(png);
});
