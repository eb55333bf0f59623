/* SPDX-License-Identifier: GPL-2.0-only */
/* What the files that call CPython share. runtime.py does all that need not be in C. */
#pragma once

#include <Python.h>
#include <pthread.h>

#include <kscope/files.h>
#include <kscope/script.h>

#include "python.h"

#define STRING(text) #text
#define VERSION_TEXT(major, minor) STRING(major) "." STRING(minor)
#define PYTHON_NAME "python" VERSION_TEXT(PY_MAJOR_VERSION, PY_MINOR_VERSION)

/* clang-format off */
#define PYTHON_SYMBOLS(X)                                                                       \
	X(PyPreConfig_InitPythonConfig) X(Py_PreInitialize) X(PyConfig_InitPythonConfig)        \
	X(PyConfig_SetBytesString) X(PyConfig_SetBytesArgv) X(PyConfig_Clear)                   \
	X(Py_InitializeFromConfig) X(PyStatus_Exception) X(Py_FinalizeEx) X(Py_DecRef)          \
	X(PyEval_SaveThread) X(PyEval_RestoreThread) X(PyThreadState_SetAsyncExc)               \
	X(Py_CompileStringExFlags) X(PyImport_ExecCodeModule) X(PyImport_AddModule)             \
	X(PyModule_AddObject) X(PyCMethod_New) X(PyCapsule_New) X(Py_IsInitialized)           \
	X(PyCapsule_GetPointer) X(PyType_FromSpec) X(PyType_GenericAlloc)                       \
	X(PyObject_GenericGetAttr) X(PyObject_CallMethod)             \
	X(PyObject_Vectorcall) X(PyArg_ParseTuple) X(PyArg_ParseTupleAndKeywords)               \
	X(Py_BuildValue) X(PyErr_Fetch) X(PyErr_NormalizeException) X(PyErr_Occurred)           \
	X(PyErr_SetString) X(PyErr_SetObject) X(PyErr_Print) X(PyErr_Clear)                     \
	X(PyLong_FromLongLong) X(PyLong_FromUnsignedLongLong) X(PyLong_AsSsize_t)               \
	X(PyUnicode_DecodeUTF8) X(PyUnicode_InternFromString) X(PyUnicode_AsUTF8)               \
	X(PyBytes_FromStringAndSize) X(PyDict_New) X(PyDict_SetItem) X(PyDict_SetItemString)    \
	X(PyDict_GetItemWithError) X(PyList_New) X(PyList_Append) X(PyList_GetSlice)            \
	X(PyBool_FromLong) X(PyExc_KeyError) X(PyExc_RuntimeError) X(PyExc_KeyboardInterrupt)   \
	X(_Py_NoneStruct)
/* clang-format on */
DEFINE_LIBRARY(python_api, PYTHON_SYMBOLS, "lib" PYTHON_NAME ".so.1.0", "lib" PYTHON_NAME)

/* Filled once, as the dynamic linker would. A callback needs it even to find its own argument. */
extern struct python_api py;

static inline void release(PyObject **object)
{
	if (*object)
		py.Py_DecRef(*object);
}
#define __autorelease __cleanup(release)

static inline PyObject *new_reference(PyObject *object)
{
	Py_INCREF(object);
	return object;
}

static inline PyObject *new_none(void)
{
	return new_reference(py._Py_NoneStruct);
}

enum part {
	PART_FIELD,
	PART_PID,
	PART_TID,
	PART_TIME,
	PART_CPU,
	PART_PERIOD,
	PART_REALTIME,
	PART_EVENT,
	PART_COMM,
	PART_CALLCHAIN,
	PART_IP,
	PART_ADDRESS,
	PART_RAW,
	PART_USER_REGISTERS,
	PART_REGISTERS,
	PART_READ,
	PART_WEIGHT,
	PART_DATA_SOURCE,
	PART_PHYSICAL_ADDRESS,
};

struct member {
	PyObject *name; /* interned */
	enum part part;
	struct field field;
};

/* What all the hits of one event share. */
struct layout {
	struct host *host;
	const struct event *event;
	VEC(struct member) members;
	PyObject *places; /* of the members, by name */
	PyObject *keys, *label;
	PyObject *handler;   /* NULL if it has none */
	struct hash periods; /* for a source's event: from the thread or CPU to their sum */
	size_t nr_survivors; /* of the last sweep for dead threads */
};

/* A PerfEvent. It decodes nothing until it is asked to. */
struct event_object {
	PyObject base;
	const struct layout *layout;
	const struct sample *sample; /* the one in the ring, or `copy` */
	struct sample *copy;
	u64 periods; /* for a source's sample: the sum so far in its thread or CPU */
};

struct host {
	struct prof_dev *dev;
	pthread_t thread;
	PyObject *runtime, *event_type;
	PyThreadState *away; /* while the interpreter's lock is left to the script's threads */
	bool running, last, exporting;
	bool calling; /* the script's code is running in the dispatcher's thread */
	bool stopped; /* the script gets no more events */
	bool interrupted;
	u64 skipped, failures;

	VEC(struct layout *) layouts; /* of own events by event.index, which may leave holes */
	VEC(struct layout *) forwarded;
	struct event_object *spare; /* used again for each hit, unless the script keeps it */
	struct hash kept_stacks;    /* how many of the events that it keeps have each */
};

/* interpreter.c. On success the caller holds the interpreter's lock. */
int interpreter_start(struct host *host, struct error *err);
/* Takes the current exception, and returns it with its traceback as (value, traceback). */
PyObject *take_exception(void);
/* Raises an exception unless kscope's own state may be touched. */
bool host_is_ours(const struct host *host);

/* layout.c. @listing is the entry of -e, which for a source's sample is not its @event. */
struct layout *layout_new(struct host *host, const struct event *event,
			  const struct event *listing);
/* A function holds its module, whose files are flushed only when that is freed. */
void layout_drop_handler(struct layout *layout);
void layout_free(struct layout *layout);

/* event.c */
PyObject *event_type_new(void);
/* Makes @object independent of the ring. */
void event_object_keep(struct event_object *object);
