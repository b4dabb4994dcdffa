// Every page, and every tab of a session. lib/view.js has what their modules must do.

/**
 * @typedef {object} Place
 * @property {string} name Its segment in the address.
 * @property {string} title
 * @property {import('./ui/icons.js').IconName} icon
 * @property {string} module
 * @property {import('./lib/auth.js').Access} access Without it, the frame says so instead.
 * @property {boolean} [inside] Its calls would wake the session, so it is mounted only while that
 *   is running. Otherwise the frame offers to resume it.
 */

/** @type {Place[]} At #/NAME. */
export const PAGES = [
    { name: 'sessions', title: 'Sessions', icon: 'box', module: 'pages/sessions.js',
        access: 'list' },
    { name: 'skills', title: 'Skills', icon: 'book', module: 'pages/skills.js', access: 'list' },
    { name: 'tools', title: 'Tools', icon: 'tool', module: 'pages/tools.js', access: 'list' },
    { name: 'api', title: 'API', icon: 'braces', module: 'pages/reference.js', access: 'info' },
];

/** @type {Place[]} At #/sessions/ID/NAME. */
export const TABS = [
    { name: 'overview', title: 'Overview', icon: 'gauge', module: 'tabs/overview.js',
        access: 'read' },
    { name: 'terminal', title: 'Terminal', icon: 'terminal', module: 'tabs/terminal.js',
        access: 'inspect', inside: true },
    { name: 'code', title: 'Code', icon: 'code', module: 'tabs/code.js', access: 'work',
        inside: true },
    { name: 'files', title: 'Files', icon: 'folder', module: 'tabs/files.js', access: 'inspect',
        inside: true },
    { name: 'processes', title: 'Processes', icon: 'activity', module: 'tabs/processes.js',
        access: 'read' },
    { name: 'ports', title: 'Ports', icon: 'plug', module: 'tabs/ports.js', access: 'inspect',
        inside: true },
    { name: 'network', title: 'Network', icon: 'globe', module: 'tabs/network.js', access: 'read' },
    { name: 'desktop', title: 'Desktop', icon: 'monitor', module: 'tabs/desktop.js',
        access: 'inspect', inside: true },
    { name: 'events', title: 'Events', icon: 'list', module: 'tabs/events.js', access: 'read' },
];
