// SPDX-License-Identifier: GPL-2.0-only
/* The part of perf_prof.PerfEvent that reads a sample. */
#include <kscope/arch.h>
#include <kscope/sampling.h>

#include "host.h"

static struct event_object *to_event(PyObject *object)
{
	return container_of(object, struct event_object, base);
}

void event_object_keep(struct event_object *object)
{
	const struct sample *sample = object->sample;
	char comm[COMM_BYTES] = {};

	strncpy(comm, sample_comm(sample, object->layout->host->dev->machine->comms),
		sizeof(comm) - 1);
	object->copy = sample_copy(xcalloc(1, sample_copy_bytes(sample)), sample, comm);
	object->sample = object->copy;
	if (object->copy->stack)
		++*(u64 *)hash_insert(&object->layout->host->kept_stacks, &object->copy->stack);
}

static PyObject *new_text(const char *text, size_t len)
{
	return py.PyUnicode_DecodeUTF8(text, len, "backslashreplace");
}

static PyObject *new_string(const char *text)
{
	return new_text(text, strlen(text));
}

static PyObject *new_field(const struct field *field, const struct sample *sample)
{
	struct field_value value = field_read(field, &sample->input);

	switch (value.type) {
	case FIELD_NUMBER:
		return field->var.is_signed ? py.PyLong_FromLongLong(value.number) :
					      py.PyLong_FromUnsignedLongLong(value.number);
	case FIELD_TEXT:
		return new_text(value.bytes, value.len);
	case FIELD_BYTES:
		return py.PyBytes_FromStringAndSize(value.bytes, value.len);
	default:
		return new_none();
	}
}

static PyObject *new_frame(const struct frame *frame)
{
	return py.Py_BuildValue("{sKsNsKsNsN}", "addr", (unsigned long long)frame->address,
				"symbol", new_string(frame->symbol ?: "Unknown"), "offset",
				(unsigned long long)frame->symbol_offset, "kernel",
				py.PyBool_FromLong(frame->kind == FRAME_KERNEL), "dso",
				new_string(frame->module ? module_path(frame->module) :
					   frame->file	 ?:
							   "Unknown"));
}

static PyObject *new_callchain(struct host *host, stack_id stack)
{
	__autorelease PyObject *list = host_is_ours(host) ? py.PyList_New(0) : NULL;
	/* Its own, since an allocation may collect garbage, which can run any code. */
	__autovec frame_vec frames = {};

	if (list && stack)
		stacks_frames(host->dev->machine->stacks, stack, &frames);
	vec_for_each(frame, &frames) {
		__autorelease PyObject *item = new_frame(*frame);

		if (!item || py.PyList_Append(list, item) < 0)
			return NULL;
	}
	return TAKE(list);
}

static PyObject *new_registers(const u64 *registers, u64 mask)
{
	__autorelease PyObject *dict = py.PyDict_New();

	for (u64 left = dict && registers ? mask : 0; left; left &= left - 1) {
		__autorelease PyObject *value = py.PyLong_FromUnsignedLongLong(*registers++);
		const char *name = arch_register_name(__builtin_ctzll(left));

		if (!value || (name && py.PyDict_SetItemString(dict, name, value) < 0))
			return NULL;
	}
	return TAKE(dict);
}

static PyObject *new_member(const struct event_object *object, const struct member *member)
{
	static const struct sample_chain no_chain;
	const struct sample *sample = object->sample;
	const struct sample_chain *chain = sample->chain ?: &no_chain;
	struct host *host = object->layout->host;

	switch (member->part) {
	case PART_PID:
		return py.PyLong_FromLongLong(sample->pid);
	case PART_TID:
		return py.PyLong_FromLongLong(sample->tid);
	case PART_TIME:
		return py.PyLong_FromUnsignedLongLong(prof_dev_stamp(host->dev, sample));
	case PART_CPU:
		return py.PyLong_FromLongLong(sample->cpu);
	case PART_PERIOD:
		return py.PyLong_FromUnsignedLongLong(sample->period);
	case PART_REALTIME:
		if (!sample->pulled && !prof_dev_wall_time(host->dev, sample->time_ns))
			return new_reference(py._Py_NoneStruct);
		return py.PyLong_FromUnsignedLongLong(
			sample->pulled ? sample->sent_wall_ns :
					 prof_dev_wall_time(host->dev, sample->time_ns));
	case PART_EVENT:
		return new_reference(object->layout->label);
	case PART_COMM:
		return new_string(sample_comm(sample, host->dev->machine->comms));
	case PART_CALLCHAIN:
		return new_callchain(host, sample->stack);
	case PART_IP:
		return py.PyLong_FromUnsignedLongLong(sample->ip);
	case PART_ADDRESS:
		return py.PyLong_FromUnsignedLongLong(sample->address);
	case PART_RAW:
		return py.PyBytes_FromStringAndSize(sample->record, sample->record_size);
	case PART_USER_REGISTERS:
		return new_registers(chain->user_registers, unwind_register_mask());
	case PART_REGISTERS:
		return new_registers(sample->registers, sample->event->registers);
	case PART_READ:
		return py.PyLong_FromUnsignedLongLong(sample->event->reads_count ? chain->count :
										   object->periods);
	case PART_WEIGHT:
		return py.PyLong_FromUnsignedLongLong(chain->weight);
	case PART_DATA_SOURCE:
		return py.PyLong_FromUnsignedLongLong(chain->data_source);
	case PART_PHYSICAL_ADDRESS:
		return py.PyLong_FromUnsignedLongLong(chain->physical_address);
	default:
		return new_field(&member->field, sample);
	}
}

static const struct member *find_member(const struct layout *layout, PyObject *name)
{
	PyObject *place = py.PyDict_GetItemWithError(layout->places, name);

	return place ? &layout->members.at[py.PyLong_AsSsize_t(place)] : NULL;
}

static PyObject *get_attribute(PyObject *self, PyObject *name)
{
	const struct member *member = find_member(to_event(self)->layout, name);

	if (member)
		return new_member(to_event(self), member);
	return py.PyErr_Occurred() ? NULL : py.PyObject_GenericGetAttr(self, name);
}

static PyObject *get_item(PyObject *self, PyObject *name)
{
	const struct member *member = find_member(to_event(self)->layout, name);

	if (member)
		return new_member(to_event(self), member);
	if (!py.PyErr_Occurred())
		py.PyErr_SetObject(*py.PyExc_KeyError, name);
	return NULL;
}

static PyObject *list_keys(PyObject *self, PyObject *unused)
{
	return py.PyList_GetSlice(to_event(self)->layout->keys, 0, PY_SSIZE_T_MAX);
}

static PyObject *print_event(PyObject *self, PyObject *args, PyObject *keywords)
{
	char *names[] = { "timestamp", "callchain", NULL };
	struct host *host = to_event(self)->layout->host;
	struct sample sample = *to_event(self)->sample;
	int timestamp = true, callchain = true;

	if (!py.PyArg_ParseTupleAndKeywords(args, keywords, "|pp:print", names, &timestamp,
					    &callchain) ||
	    !host_is_ours(host))
		return NULL;
	if (!callchain)
		sample.stack = NO_STACK;
	prof_dev_print_annotated(host->dev, &sample,
				 &(struct annotation){ .suffix = "", .no_wall_time = !timestamp });
	return new_none();
}

static void drop_stack(struct host *host, stack_id stack)
{
	u64 *count = hash_find(&host->kept_stacks, &stack);

	if (!--*count)
		hash_remove(&host->kept_stacks, &stack);
}

static void free_event(PyObject *self)
{
	struct sample *copy = to_event(self)->copy;
	PyTypeObject *type = Py_TYPE(self);

	if (copy && copy->stack)
		drop_stack(to_event(self)->layout->host, copy->stack);
	free(copy);
	type->tp_free(self);
	py.Py_DecRef((PyObject *)type);
}

PyObject *event_type_new(void)
{
	static const PyMethodDef methods[] = {
		{ "keys", list_keys, METH_NOARGS, "The names of the fields." },
		{ "print", (PyCFunction)(void (*)(void))print_event, METH_VARARGS | METH_KEYWORDS,
		  "print(timestamp=True, callchain=True): as kscope trace would." },
		{},
	};
	PyType_Slot slots[] = {
		{ Py_tp_getattro, get_attribute },
		{ Py_mp_subscript, get_item },
		{ Py_tp_methods, (void *)methods },
		{ Py_tp_dealloc, free_event },
		{},
	};

	return py.PyType_FromSpec(&(PyType_Spec){
		.name = "perf_prof.PerfEvent",
		.basicsize = sizeof(struct event_object),
		.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
		.slots = slots,
	});
}
