// SPDX-License-Identifier: GPL-2.0-only
/* Calls the script. */
#include "host.h"

#include <inttypes.h>

#define SWEEP_AFTER_THREADS 65536

static struct host *host_of(struct prof_dev *dev)
{
	return ((struct python *)dev->state)->host;
}

static void take_lock(struct host *host)
{
	if (unlikely(host->away))
		py.PyEval_RestoreThread(TAKE(host->away));
}

/* Once for a run of hits, since it costs as much as a short handler. */
static void leave_lock(struct host *host)
{
	if (host->running && !host->away)
		host->away = py.PyEval_SaveThread();
}

/* An interrupt that came too late for its call must not hit the next one. */
static void end_call(struct host *host)
{
	host->calling = false;
	if (unlikely(host->interrupted))
		py.PyThreadState_SetAsyncExc((unsigned long)host->thread, NULL);
}

static void report_exception(struct host *host)
{
	__autorelease PyObject *exception = take_exception();
	__autorelease PyObject *failed =
		py.PyObject_CallMethod(host->runtime, "failed", "O", exception);

	host->failures += !failed || py.PyLong_AsSsize_t(failed);
	py.PyErr_Clear();
}

/* Takes over @args, a tuple. The caller holds the lock. */
static void call_hook(struct host *host, const char *name, PyObject *args)
{
	__autorelease PyObject *result = NULL;

	host->calling = true;
	result = py.PyObject_CallMethod(host->runtime, "call", "sN", name, args);
	end_call(host);
	if (!result)
		report_exception(host);
}

/* Returns what runtime.py's start() does: None, or (status, message). */
static PyObject *start_script(struct host *host)
{
	__autorelease PyObject *names = py.PyList_New(0);
	PyObject *result;

	vec_for_each(event, prof_dev_listed(host->dev)) {
		__autofree char *name = handler_name(*event);
		__autorelease PyObject *item = py.PyUnicode_InternFromString(name);

		py.PyList_Append(names, item);
	}
	host->calling = true;
	result = py.PyObject_CallMethod(host->runtime, "start", "(O)", names);
	end_call(host);
	return result;
}

static int load_script(struct host *host, struct error *err)
{
	__autorelease PyObject *result = start_script(host);
	const char *message;
	int status;

	if (result == py._Py_NoneStruct)
		return 0;
	if (result && py.PyArg_ParseTuple(result, "is", &status, &message)) {
		error_set(err, status, "%s", message);
		return -EINVAL;
	}
	py.PyErr_Print();
	return error_system(err, -EIO, "cannot load %s", host->dev->words->at[0]);
}

/* The script's threads may be freeing events. */
static void hold_stacks(struct prof_dev *dev)
{
	struct host *host = host_of(dev);
	bool was_away = host->away;
	const u64 *count;

	take_lock(host);
	hash_for_each(count, &host->kept_stacks)
		stacks_hold(dev->machine->stacks,
			    *(const stack_id *)hash_key(&host->kept_stacks, count));
	if (was_away)
		leave_lock(host);
}

int python_open(struct prof_dev *dev, struct error *err)
{
	struct host *host = NEW(struct host);
	int r = 0;

	((struct python *)dev->state)->host = host;
	host->dev = dev;
	hash_init(&host->kept_stacks, sizeof(stack_id), sizeof(u64));
	dev->hold_stacks = hold_stacks;
	host->exporting = prof_dev_exporting(dev);
	vec_for_each(event, &dev->events)
		event_want_flags(*event);
	for (size_t i = 0; r == 0 && i < dev->events.len; i++)
		r = event_want_registers(dev->events.at[i], err);
	if (r == 0)
		r = interpreter_start(host, err);
	if (r == 0)
		r = load_script(host, err);
	for (size_t i = 0; r == 0 && i < prof_dev_listed(dev)->len; i++) {
		const struct event *event = prof_dev_listed(dev)->at[i];

		vec_push(&host->layouts,
			 event->kind == EVENT_PROFILER ? NULL : layout_new(host, event, event));
	}
	leave_lock(host);
	return r;
}

static struct layout *forwarded_layout(struct host *host, const struct sample *sample)
{
	vec_for_each(layout, &host->forwarded)
		if ((*layout)->event == sample->event)
			return *layout;
	vec_push(&host->forwarded,
		 layout_new(host, sample->event, prof_dev_listing(host->dev, sample)));
	return *vec_last(&host->forwarded);
}

static void forget_dead_threads(struct machine *machine, struct layout *layout)
{
	__autovec pid_vec dead = {};
	const u64 *sum;

	hash_for_each(sum, &layout->periods) {
		pid_t tid = *(const pid_t *)hash_key(&layout->periods, sum);

		if (!machine_task_alive(machine, tid))
			vec_push(&dead, tid);
	}
	vec_for_each(tid, &dead)
		hash_remove(&layout->periods, tid);
	layout->nr_survivors = layout->periods.len;
}

/* Linux before 6.12 cannot read a counter that new tasks inherit, so its value is worked out. */
static u64 add_period(struct host *host, struct layout *layout, const struct sample *sample)
{
	int instance = prof_dev_by_thread(host->dev) ? sample->tid : sample->cpu;

	if (layout->periods.len > 2 * layout->nr_survivors + SWEEP_AFTER_THREADS)
		forget_dead_threads(host->dev->machine, layout);
	return *(u64 *)hash_insert(&layout->periods, &instance) += sample->period;
}

static void call_handler(struct host *host, struct layout *layout, const struct sample *sample)
{
	PyObject *object, *result;

	if (unlikely(!host->spare))
		host->spare = (void *)py.PyType_GenericAlloc((PyTypeObject *)host->event_type, 0);
	if (unlikely(!host->spare)) {
		report_exception(host);
		return;
	}
	host->spare->layout = layout;
	host->spare->sample = sample;
	if (unlikely(sample->origin != host->dev))
		host->spare->periods = add_period(host, layout, sample);
	object = &host->spare->base;

	host->calling = true;
	result = py.PyObject_Vectorcall(layout->handler, &object, 1, NULL);
	end_call(host);
	if (likely(result))
		py.Py_DecRef(result);
	else
		report_exception(host);

	if (unlikely(Py_REFCNT(object) > 1)) {
		event_object_keep(TAKE(host->spare));
		py.Py_DecRef(object);
	}
}

void python_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct host *host = host_of(dev);
	bool own = sample->origin == dev;
	struct layout *layout;

	if (unlikely(sample->kind != SAMPLE_HIT))
		return;
	if (unlikely(host->exporting))
		prof_dev_export_hit(dev, sample);
	take_lock(host);
	layout = likely(own) ? host->layouts.at[sample->event->index] :
			       forwarded_layout(host, sample);
	if (unlikely(host->stopped))
		host->skipped++;
	else if (likely(layout->handler))
		call_handler(host, layout, sample);
	/* With sources alone, `drained` is not called. */
	if (unlikely(!own))
		leave_lock(host);
}

void python_lost(struct prof_dev *dev, const struct loss *loss)
{
	unsigned long long from = prof_dev_stamp(dev, &(struct sample){ .time_ns = loss->from_ns });
	unsigned long long to = prof_dev_stamp(dev, &(struct sample){ .time_ns = loss->to_ns });
	struct host *host = host_of(dev);

	take_lock(host);
	if (!host->stopped)
		call_hook(host, "__lost__", py.Py_BuildValue("(KK)", from, to));
	leave_lock(host);
}

void python_drained(struct prof_dev *dev, u64 time_ns, bool last)
{
	host_of(dev)->last = last;
	leave_lock(host_of(dev));
}

void python_dump(struct prof_dev *dev, int indent)
{
	struct host *host = host_of(dev);

	take_lock(host);
	call_hook(host, "__print_stat__", py.Py_BuildValue("(i)", indent));
	leave_lock(host);
}

/* It waits for the script's threads, runs atexit functions, and closes files. */
static void finalize(struct host *host)
{
	if (!host->running)
		return;
	take_lock(host);
	if (host->spare)
		py.Py_DecRef(&TAKE(host->spare)->base);
	vec_for_each(layout, &host->layouts)
		layout_drop_handler(*layout);
	vec_for_each(layout, &host->forwarded)
		layout_drop_handler(*layout);
	host->calling = true;
	py.Py_FinalizeEx();
	host->running = false;
}

void python_report(struct prof_dev *dev, struct report *report)
{
	struct host *host = host_of(dev);

	take_lock(host);
	if (dev->options->interval_ns || !host->last)
		call_hook(host, "__interval__", py.Py_BuildValue("()"));
	if (!host->last) {
		leave_lock(host);
		return;
	}
	call_hook(host, "__exit__", py.Py_BuildValue("()"));
	/* Now, while the events that the script has kept can still be read. */
	finalize(host);
	if (host->failures)
		output_gap(dev->output, "%" PRIu64 " calls of the script ended in an exception",
			   host->failures);
	if (host->interrupted)
		output_gap(dev->output,
			   "the script was interrupted, and did not get the last %" PRIu64
			   " events",
			   host->skipped);
}

void python_close(struct prof_dev *dev)
{
	struct host *host = host_of(dev);

	if (!host)
		return;
	finalize(host);
	vec_for_each(layout, &host->layouts)
		layout_free(*layout);
	vec_for_each(layout, &host->forwarded)
		layout_free(*layout);
	vec_free(&host->layouts);
	vec_free(&host->forwarded);
	hash_free(&host->kept_stacks);
	free(host);
}
