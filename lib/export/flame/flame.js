// SPDX-License-Identifier: GPL-2.0-only
// Zoom, search and details for the flame graph. Names only ever become text nodes.
(() => {
  'use strict';

  const HEADER_HEIGHT = 84, ROW_HEIGHT = 18, FOOTER_HEIGHT = 12;
  const LEAST_DRAWN_PX = 0.6, LEAST_LABELLED_PX = 22, LABEL_PADDING_PX = 7;
  const SVG = 'http://www.w3.org/2000/svg', HTML = 'http://www.w3.org/1999/xhtml';

  const page = document.documentElement;
  const header = document.getElementById('header');
  const title = document.getElementById('title');
  const plot = document.getElementById('frames');
  const data = JSON.parse(document.getElementById('data').textContent);
  const OFF_CPU = data.kinds.indexOf('off-CPU');

  // Each frame comes before its callees, and covers [start, end) of the total.
  const callers = [];
  const frames = data.frames.map(([name, kind, shade, level, start, weight, offCpu]) => {
    const frame = {name, kind, shade, level, start, weight, offCpu, end: start + weight,
                   self: weight, caller: callers[level - 1]};
    if (frame.caller)
      frame.caller.self -= weight;
    return callers[level] = frame;
  });
  const root = frames[0];
  const frameOf = new WeakMap();
  let zoomed = root;
  let matches = null; // for each name, while there is a search

  function add(parent, space, tag, attributes = {}, text = '') {
    const element = parent.appendChild(document.createElementNS(space, tag));
    for (const [name, value] of Object.entries(attributes))
      element.setAttribute(name, value);
    element.textContent = text;
    return element;
  }

  const overlay = add(header, SVG, 'foreignObject', {width: '100%', height: '100%'});
  const controls = add(overlay, HTML, 'div', {id: 'controls'});
  const matched = add(controls, HTML, 'span', {id: 'matched'});
  const search = add(controls, HTML, 'input', {id: 'search', type: 'search', spellcheck: false,
                                               placeholder: 'Search: text or regex ( / )'});
  const reset = add(controls, HTML, 'button', {id: 'reset'}, 'Reset zoom');
  const details = add(overlay, HTML, 'div', {id: 'details', hidden: ''});

  function rulerFor(element) {
    const ruler = document.createElementNS(HTML, 'canvas').getContext('2d');
    const {fontWeight, fontSize, fontFamily} = getComputedStyle(element);
    ruler.font = `${fontWeight} ${fontSize} ${fontFamily}`;
    return ruler;
  }

  const labelRuler = rulerFor(details), titleRuler = rulerFor(title);

  const percent = (part, whole) => (100 * part / whole).toFixed(2) + '%';

  function duration(ns) {
    const units = ['ns', 'µs', 'ms', 's'];
    for (; ns >= 999.5 && units.length > 1; units.shift())
      ns /= 1000;
    return `${ns < 999.5 ? +ns.toPrecision(3) : Math.round(ns)} ${units[0]}`;
  }

  function amount(weight) {
    if (data.unit === 'ns')
      return duration(weight);
    const unit = weight === 1 ? data.unit.slice(0, -1) : data.unit;
    const time = data.period ? ', ' + duration(weight * data.period) : '';
    return `${weight.toLocaleString('en-US')} ${unit}${time}`;
  }

  function shorten(name, room, ruler) {
    const width = ruler.measureText(name).width;
    if (width <= room)
      return name;
    // Namespaces say the least, so they go first.
    const unqualified = name.replace(/^…?\w+::/, '…');
    if (unqualified !== name)
      return shorten(unqualified, room, ruler);
    let length = Math.floor(name.length * room / width);
    while (length > 1 && ruler.measureText(name.slice(0, length) + '…').width > room)
      length--;
    return name.slice(0, length) + '…';
  }

  function drawFrame(parent, frame, plotWidth) {
    const isCaller = frame.level < zoomed.level;
    const left = isCaller ? 0 : (frame.start - zoomed.start) / zoomed.weight;
    const share = isCaller ? 1 : frame.weight / zoomed.weight;
    const colour = frame.offCpu === frame.weight ? OFF_CPU : frame.kind;
    const box = add(parent, SVG, 'svg', {
      x: 100 * left + '%', y: HEADER_HEIGHT + frame.level * ROW_HEIGHT,
      width: 100 * share + '%', height: ROW_HEIGHT - 1, class: `k${colour} s${frame.shade}`});

    box.classList.toggle('caller', isCaller);
    add(box, SVG, 'rect', {width: '100%', height: '100%'});
    if (share * plotWidth >= LEAST_LABELLED_PX)
      add(box, SVG, 'text', {x: 4, y: 13},
          shorten(data.names[frame.name], share * plotWidth - LABEL_PADDING_PX, labelRuler));
    frameOf.set(box, frame);
  }

  const inView = frame => frame.start < zoomed.end && frame.end > zoomed.start;
  const isMatch = frame => matches !== null && frame !== root && matches[frame.name];

  // Counts each sample once, however many frames of its stack match.
  function matchedWeight(within) {
    let weight = 0, end = within.start;
    for (const frame of frames) {
      if (frame.end > end && frame.start < within.end && isMatch(frame)) {
        weight += Math.min(frame.end, within.end) - Math.max(frame.start, end);
        end = Math.min(frame.end, within.end);
      }
    }
    return weight;
  }

  function describeMatches() {
    if (!matches)
      return '';
    const share = within => percent(matchedWeight(within), within.weight);
    return `Matched ${data.pruned ? 'at least ' : ''}${share(root)}` +
           (zoomed === root ? '' : ` of all, ${share(zoomed)} of this view`);
  }

  function showMatches() {
    for (const box of plot.children)
      box.classList.toggle('match', isMatch(frameOf.get(box)));
    plot.classList.toggle('searching', matches !== null);
    matched.textContent = describeMatches();
  }

  function draw() {
    const plotWidth = plot.width.baseVal.value;
    const least = zoomed.weight * LEAST_DRAWN_PX / plotWidth;
    const boxes = document.createDocumentFragment();
    let rows = 0;

    for (const frame of frames) {
      if (frame.weight >= least && inView(frame)) {
        drawFrame(boxes, frame, plotWidth);
        rows = Math.max(rows, frame.level + 1);
      }
    }
    plot.replaceChildren(boxes);
    // At least the window's height, so that the details have room.
    page.setAttribute('height', Math.max(HEADER_HEIGHT + rows * ROW_HEIGHT + FOOTER_HEIGHT,
                                         innerHeight));
    title.textContent = shorten(document.title, plotWidth, titleRuler);
    showMatches();
    reset.disabled = zoomed === root;
    details.hidden = true;
  }

  function zoom(frame) {
    zoomed = frame;
    draw();
  }

  // As text first, since names such as "[off-cpu]" and "operator()" are also patterns.
  function findNames(query) {
    const text = query.toLowerCase();
    const found = data.names.map(name => name.toLowerCase().includes(text));
    if (found.includes(true))
      return found;
    try {
      const pattern = new RegExp(query, 'i');
      return data.names.map(name => pattern.test(name));
    } catch {
      return found;
    }
  }

  function find() {
    matches = search.value ? findNames(search.value) : null;
    showMatches();
  }

  function describe(frame) {
    const part = weight => `${amount(weight)} (${percent(weight, root.weight)})`;
    const lines = [`total: ${part(frame.weight)}`, `self: ${part(frame.self)}`];
    if (frame.offCpu)
      lines.push(`off-CPU: ${part(frame.offCpu)}`);
    if (zoomed !== root && frame.level > zoomed.level)
      lines.push(`${percent(frame.weight, zoomed.weight)} of this view`);
    details.replaceChildren();
    add(details, HTML, 'b', {}, data.names[frame.name]);
    details.append(frame.kind ? `  ${data.kinds[frame.kind]}\n` : '\n', lines.join('\n'));
  }

  function showDetails(event) {
    const frame = frameOf.get(event.target.parentNode);
    details.hidden = !frame;
    if (!frame)
      return;
    describe(frame);
    const {offsetWidth: width, offsetHeight: height} = details;
    const below = event.clientY + 18 + height < innerHeight;
    details.style.left = Math.max(0, Math.min(event.clientX + 12, innerWidth - width - 24)) + 'px';
    details.style.top = (below ? event.clientY + 18 : event.clientY - height - 10) + 'px';
  }

  page.addEventListener('mousemove', showDetails);
  page.addEventListener('mouseleave', () => details.hidden = true);
  plot.addEventListener('click', event => zoom(frameOf.get(event.target.parentNode) ?? zoomed));
  reset.addEventListener('click', () => zoom(root));
  search.addEventListener('input', find);
  addEventListener('resize', draw);
  addEventListener('scroll', () => header.setAttribute('transform', `translate(0 ${scrollY})`));
  addEventListener('keydown', event => {
    const wantsSearch = event.key === '/' ? event.target !== search :
                        event.key === 'f' && (event.ctrlKey || event.metaKey);
    if (wantsSearch) {
      event.preventDefault();
      search.focus();
      search.select();
    } else if (event.key === 'Escape' && search.value) {
      search.value = '';
      find();
    } else if (event.key === 'Escape') {
      zoom(root);
    }
  });
  draw();
})();
