// SPDX-License-Identifier: GPL-2.0-only
// Builds the page. Names only ever become text nodes. The account, if there is one, has:
//   title, summary    two lines of text
//   lead, advice      a command, and the words before it
//   notes             lines on what the shares do not show
//   wall_ns, step_ns  the length of the run, and of a step of a lane
//   causes            largest first: {name, words, remark, total_ns, details, lengths}, where
//                     lengths[n] counts the stays whose nanoseconds have n bits
//   threads           {name, tid, idle, steps}, where a step maps causes to thousandths of it
//   more_threads      how many have no lane
(() => {
  'use strict';

  const COLOURS = {
    'running': '#2f9e5b', 'runnable': '#d9453d', 'throttled': '#8f1d4f', 'sleep': '#8792a2',
    'lock': '#e08a00', 'condition': '#c9b037',
    'pipe': '#17a2ae', 'network': '#3273dc', 'disk': '#8a55d6',
    'page-fault': '#d6569f', 'child': '#a1805a', 'poll': '#7fa3c9', 'stopped': '#30363d',
  };
  const LANE_HEIGHT = 36, LEAST_SHARE = 0.001, LEAST_LABELLED_SHARE = 0.09;

  const colour = name => COLOURS[name] ?? '#b5bcc5';
  const read = id => JSON.parse(document.getElementById(id)?.textContent ?? 'null');
  const percent = share => (100 * share).toFixed(1) + '%';

  function add(parent, tag, properties = {}, style = {}) {
    const element = Object.assign(document.createElement(tag), properties);
    Object.assign(element.style, style);
    return parent.appendChild(element);
  }

  function section(heading, tag, id) {
    add(document.body, 'h2', {textContent: heading});
    return add(document.body, tag, {id});
  }

  function duration(ns) {
    const units = ['ns', 'µs', 'ms', 's'];
    for (; ns >= 999.5 && units.length > 1; units.shift())
      ns /= 1000;
    return `${ns < 999.5 ? +ns.toPrecision(3) : Math.round(ns)} ${units[0]}`;
  }

  function addName(parent, cause) {
    add(parent, 'span', {className: 'swatch'}, {background: colour(cause.name)});
    add(parent, 'b', {textContent: cause.words});
  }

  function addAxis(parent, times) {
    const axis = add(parent, 'div', {className: 'axis'});
    for (const ns of times)
      add(axis, 'span', {textContent: ns ? duration(ns) : '0'});
  }

  function drawBreakdown(causes) {
    const bar = add(document.body, 'div', {id: 'bar'});
    const table = add(document.body, 'table', {id: 'causes'});
    for (const cause of causes) {
      const label = `${cause.name} ${percent(cause.share)}`, row = table.insertRow();
      add(bar, 'div', {title: label, textContent: cause.share < LEAST_LABELLED_SHARE ? '' : label},
          {flex: `${1000 * cause.share} 0 0`, background: colour(cause.name)});
      add(row, 'td', {className: 'number', textContent: percent(cause.share)}, {fontWeight: 600});
      add(row, 'td', {className: 'number', textContent: duration(cause.total_ns)});
      const cell = add(row, 'td');
      addName(cell, cause);
      add(cell, 'span', {className: 'faint', textContent: cause.remark && ' · ' + cause.remark});
      for (const detail of cause.details)
        add(cell, 'div', {className: 'detail', textContent: detail});
    }
  }

  function drawLane(cell, thread, account) {
    const width = Math.ceil(account.wall_ns / account.step_ns);
    const canvas = add(cell, 'canvas', {width, height: LANE_HEIGHT}), pen = canvas.getContext('2d');
    thread.steps.forEach((step, x) => {
      let y = LANE_HEIGHT;
      for (const [name, part] of Object.entries(step)) {
        pen.fillStyle = colour(name);
        y -= LANE_HEIGHT * part / 1000;
        pen.fillRect(x, y, 1, LANE_HEIGHT * part / 1000);
      }
    });
    canvas.addEventListener('mousemove', event => {
      const x = Math.floor(width * event.offsetX / canvas.clientWidth);
      const parts = Object.entries(thread.steps[x] ?? {});
      canvas.title = [`at ${duration(x * account.step_ns)}`,
                      ...parts.map(([name, part]) => `${name} ${percent(part / 1000)}`)].join('\n');
    });
  }

  function drawLanes(account) {
    const table = section('Threads over time', 'table', 'lanes');
    for (const thread of account.threads) {
      const row = add(table, 'tr', {className: thread.idle ? 'idle' : ''});
      add(add(row, 'td', {textContent: thread.name}), 'span',
          {className: 'faint', textContent: ` ${thread.tid}${thread.idle ? ', left out' : ''}`});
      drawLane(add(row, 'td'), thread, account);
    }
    const last = add(table, 'tr');
    add(last, 'td', {className: 'faint',
                     textContent: account.more_threads ? `and ${account.more_threads} more` : ''});
    addAxis(add(last, 'td'), [0, 1, 2, 3, 4].map(quarter => account.wall_ns * quarter / 4));

    const legend = add(document.body, 'p', {id: 'legend', className: 'faint'});
    for (const name of new Set(account.threads.flatMap(thread => thread.steps.flatMap(Object.keys))))
      add(add(legend, 'span', {textContent: name}), 'i', {className: 'swatch'},
          {background: colour(name)});
  }

  // All share one scale of time, so that they can be compared.
  function drawDistributions(causes) {
    const grid = section('How long each run or wait took', 'div', 'distributions');
    const used = causes.flatMap(cause => cause.lengths.flatMap((count, n) => count ? [n] : []));
    const first = Math.min(...used), end = Math.max(...used) + 1;
    for (const cause of causes) {
      const figure = add(grid, 'div'), most = Math.max(...cause.lengths);
      addName(figure, cause);
      const bars = add(figure, 'div', {className: 'bars'});
      cause.lengths.slice(first, end).forEach((count, i) => {
        const from = 2 ** (first + i - 1);
        add(bars, 'div', {title: `${duration(from)} to ${duration(2 * from)}: ${count}`},
            {height: count ? `max(2px, ${100 * count / most}%)` : 0, background: colour(cause.name)});
      });
      addAxis(figure, [first, (first + end) / 2, end].map(bits => 2 ** (bits - 1)));
    }
  }

  function drawAccount(account) {
    const total = account.causes.reduce((sum, cause) => sum + cause.total_ns, 0);
    const causes = account.causes.map(cause => ({...cause, share: cause.total_ns / total}))
                                 .filter(cause => cause.share >= LEAST_SHARE);
    add(document.body, 'p', {className: 'faint', textContent: account.summary});
    drawBreakdown(causes);
    const notes = add(document.body, 'div', {id: 'notes'});
    for (const note of account.notes)
      add(notes, 'div', {className: /^[A-Z]/.test(note) ? 'faint' : 'detail', textContent: note});
    add(add(document.body, 'p', {id: 'advice', textContent: account.lead + ' '}), 'code',
        {textContent: account.advice});
    drawLanes(account);
    drawDistributions(causes);
  }

  // Each is a document of its own, with its own zoom and search.
  function drawFlameGraph(id, heading) {
    const picture = read(`${id}-data`);
    if (picture)
      section(heading, 'iframe', id).src =
          URL.createObjectURL(new Blob([picture], {type: 'image/svg+xml'}));
  }

  const account = read('account-data');
  add(document.body, 'h1', {textContent: account?.title ?? document.title});
  if (account)
    drawAccount(account);
  drawFlameGraph('on-cpu', account ? 'On the CPU' : 'Stacks');
  drawFlameGraph('off-cpu', account?.threads.some(thread => thread.idle) ?
      'Off the CPU, without the threads that are left out' : 'Off the CPU');
})();
