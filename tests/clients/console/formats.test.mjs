// What the previews make of a file's name and bytes. No browser is needed.

import assert from 'node:assert/strict';
import { test } from 'node:test';

const load = (path) => import(`${process.env.HUTCH_CONSOLE}/${path}`);
const { imageTypeOf, kindOf } = await load('formats/kind.js');
const { readTable } = await load('formats/table.js');
const { decodeText, ENCODINGS } = await load('formats/text.js');

const TEXT = 'Zoë\nMüller\n';
const table = (text, options) => readTable(text, { maxRows: 100, ...options });
const cells = (text, options) => {
    const { header, rows } = table(text, options);
    return [header, ...rows];
};

test('a name gives the kind of preview', () => {
    for (const [name, kind] of Object.entries({
        'README.MD': 'markdown', 'a.b.tsv': 'table', 'x.svg': 'image', 'x.htm': 'html',
        'Report.Docx': 'document', 'Makefile': 'text', '.pdf': 'text', 'a.png/b': 'text',
        'a.constructor': 'text',
    })) assert.equal(kindOf(name), kind, name);
    assert.equal(imageTypeOf('a.JPG'), 'image/jpeg');
});

test('line ends, marks and UTF-16 give the same text', () => {
    for (const bytes of [
        Buffer.from(TEXT),
        Buffer.from(TEXT.replaceAll('\n', '\r\n')),
        Buffer.from(TEXT.replaceAll('\n', '\r')),
        Buffer.from(`\ufeff${TEXT}`),
        Buffer.from(`\ufeff${TEXT}`, 'utf16le'),
        Buffer.from(`\ufeff${TEXT}`, 'utf16le').swap16(),
    ]) {
        const { text, doubt } = decodeText(bytes);
        assert.deepEqual([text, doubt], [TEXT, undefined]);
    }
});

test('a legacy encoding is named, and another can be chosen', () => {
    const western = decodeText(Buffer.from(TEXT, 'latin1'));
    assert.equal(western.text, TEXT);
    assert.match(western.doubt, /not UTF-8.*Windows-1252/);
    const russian = Uint8Array.of(0xcc, 0xe8, 0xf0);
    assert.equal(decodeText(russian, { encoding: 'windows-1251' }).text, 'Мир');
    for (const encoding of ENCODINGS.keys()) {
        assert.equal(new TextDecoder(encoding).encoding, encoding);
    }
});

test('a stray byte does not spoil UTF-8, nor does a cut', () => {
    const stray = decodeText(Buffer.concat([Buffer.from(TEXT), Buffer.of(0xff)]));
    assert.equal(stray.text, `${TEXT}\ufffd`);
    assert.match(stray.doubt, /not UTF-8/);
    assert.deepEqual(decodeText(Buffer.from('a\ufffd')), { text: 'a\ufffd', encoding: 'utf-8' });
    assert.deepEqual(decodeText(Buffer.from('ab€').subarray(0, 4), { partial: true }),
        { text: 'ab', encoding: 'utf-8' });
});

test('what is not text says why', () => {
    const unmarked = Buffer.from(TEXT, 'utf16le');
    assert.equal(decodeText(unmarked).text, null);
    assert.match(decodeText(unmarked).doubt, /NUL.*UTF-16/);
    assert.equal(decodeText(unmarked, { encoding: 'utf-16le' }).text, TEXT);
    assert.match(decodeText(Uint8Array.of(0xff, 0xfe, 0, 0, 65, 0, 0, 0)).doubt, /UTF-32/);
});

test('a table is the same with any separator', () => {
    const wanted = [['name', 'price'], ['tea', '1,5'], ['jam', '2,25']];
    for (const text of [
        'name,price\ntea,"1,5"\njam,"2,25"',
        'name;price\ntea;1,5\njam;2,25\n',
        'name\tprice\ntea\t1,5\njam\t2,25\n',
        'name|price\n\ntea|1,5\n|\njam|2,25\n\n',
        'sep=;\n"name";"price"\n"tea"; "1,5"\n"jam";"2,25"\n',
    ]) assert.deepEqual(cells(text), wanted, text);
    assert.deepEqual(cells('a,b\tc\n', { usual: '\t' }), [['a,b', 'c']]);
    assert.deepEqual(cells('a;b,c\n', { separator: ';' }), [['a', 'b,c']]);
    assert.deepEqual(cells('note\none; two\nthree\n'), [['note'], ['one; two'], ['three']]);
    assert.deepEqual(cells(''), [[]]);
});

test('quotes hold separators, line ends and quotes', () => {
    assert.deepEqual(cells('a,b\n"x,\ny","say ""hi"""\n5" nail,\n"",z'),
        [['a', 'b'], ['x,\ny', 'say "hi"'], ['5" nail', ''], ['', 'z']]);
});

test('a quote that is not closed swallows no row', () => {
    const { rows, doubt } = table('a,b\n1,"two\n3,"4"\n');
    assert.deepEqual(rows, [['1', '"two'], ['3', '4']]);
    assert.match(doubt, /line 2/);
});

test('titles above the header are told from it', () => {
    for (const text of ['Sales\n\na;b\n1;2\n', 'Sales,\n,\na,b\n1,2\n']) {
        const { titles, header, rows } = table(text);
        assert.deepEqual([titles, header, rows], [['Sales'], ['a', 'b'], [['1', '2']]]);
    }
});

test('a table says when it has more rows, and shows none in part', () => {
    assert.equal(table('a\n1\n2\n', { maxRows: 2 }).more, false);
    const long = table('a\n1\n2\n3\n', { maxRows: 2 });
    assert.deepEqual([long.rows, long.more], [[['1'], ['2']], true]);
    assert.deepEqual(table('a,b\n1,2\n3,4', { partial: true }).rows, [['1', '2']]);
});
