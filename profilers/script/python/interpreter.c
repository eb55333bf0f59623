// SPDX-License-Identifier: GPL-2.0-only
/* Starts CPython, and gives runtime.py the module _kscope. */
#include "host.h"

struct python_api py;

__asm__(".pushsection .rodata\n"
	"python_runtime: .incbin \"profilers/script/python/runtime.py\"\n"
	".byte 0\n"
	".popsection");
extern const char python_runtime[] __attribute__((visibility("hidden")));

bool host_is_ours(const struct host *host)
{
	if (pthread_equal(pthread_self(), host->thread))
		return true;
	py.PyErr_SetString(*py.PyExc_RuntimeError,
			   "only the main thread can print an event or read its stack; pass "
			   "event.to_dict() to other threads");
	return false;
}

PyObject *take_exception(void)
{
	__autorelease PyObject *type = NULL, *value = NULL, *traceback = NULL;

	py.PyErr_Fetch(&type, &value, &traceback);
	py.PyErr_NormalizeException(&type, &value, &traceback);
	return py.Py_BuildValue("(OO)", value, traceback ?: py._Py_NoneStruct);
}

static struct host *to_host(PyObject *capsule)
{
	return py.PyCapsule_GetPointer(capsule, NULL);
}

static struct writer *stream_of(const struct host *host, bool errors)
{
	return errors ? &host->dev->output->messages : host->dev->output->text;
}

static PyObject *host_write(PyObject *self, PyObject *args)
{
	struct host *host = to_host(self);
	struct writer *out;
	PyObject *bytes;
	int errors;

	if (!py.PyArg_ParseTuple(args, "pS", &errors, &bytes))
		return NULL;
	out = stream_of(host, errors);
	/* Both may go to one place, where they have to stay in order. */
	if (errors)
		writer_flush(&host->dev->output->results);
	writer_bytes(out, PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes));
	if (errors)
		writer_flush(out);
	writer_flush_if_full(out);
	return new_none();
}

static PyObject *host_flush(PyObject *self, PyObject *unused)
{
	struct output *output = to_host(self)->dev->output;

	output_flush(output);
	writer_sync(&output->results);
	return new_none();
}

static PyObject *host_descriptors(PyObject *self, PyObject *unused)
{
	return py.Py_BuildValue("(ii)", stream_of(to_host(self), false)->fd,
				stream_of(to_host(self), true)->fd);
}

static PyObject *host_warn(PyObject *self, PyObject *text)
{
	const char *message = py.PyUnicode_AsUTF8(text);

	if (message)
		output_warn(to_host(self)->dev->output, "%s", message);
	return message ? new_none() : NULL;
}

static PyObject *host_stop(PyObject *self, PyObject *args)
{
	__autoerror struct error err = {};
	struct host *host = to_host(self);
	const char *message;
	int status;

	if (!py.PyArg_ParseTuple(args, "is", &status, &message))
		return NULL;
	host->stopped = true;
	error_set(&err, status, "%s", message);
	if (status)
		prof_dev_fail(host->dev, &err);
	else
		prof_dev_stop(host->dev, "interrupted");
	return new_none();
}

static PyObject *host_work_is_abandoned(PyObject *self, PyObject *unused)
{
	return py.PyBool_FromLong(work_is_abandoned());
}

static PyObject *host_interrupt(PyObject *self, PyObject *unused)
{
	struct host *host = to_host(self);

	host->stopped = host->interrupted = true;
	if (host->calling)
		py.PyThreadState_SetAsyncExc((unsigned long)host->thread,
					     *py.PyExc_KeyboardInterrupt);
	return py.PyBool_FromLong(host->calling);
}

static PyObject *host_may_be_planted(PyObject *self, PyObject *args)
{
	__cleanup(trusted_path_free) struct trusted_path found = TRUSTED_PATH_INIT;
	const char *path;

	if (!py.PyArg_ParseTuple(args, "y", &path))
		return NULL;
	found.for_code = true;
	return py.PyBool_FromLong(trusted_path_find(path, &found) == -EUNTRUSTED);
}

static int add_host_module(struct host *host)
{
	static const PyMethodDef functions[] = {
		{ "write", host_write, METH_VARARGS },
		{ "flush", host_flush, METH_NOARGS },
		{ "descriptors", host_descriptors, METH_NOARGS },
		{ "warn", host_warn, METH_O },
		{ "stop", host_stop, METH_VARARGS },
		{ "work_is_abandoned", host_work_is_abandoned, METH_NOARGS },
		{ "interrupt", host_interrupt, METH_NOARGS },
		{ "may_be_planted", host_may_be_planted, METH_VARARGS },
		{},
	};
	__autorelease PyObject *self = py.PyCapsule_New(host, NULL, NULL);
	PyObject *module = py.PyImport_AddModule("_kscope");

	host->event_type = event_type_new();
	if (!self || !module || !host->event_type)
		return -ENOMEM;
	for (const PyMethodDef *each = functions; each->ml_name; each++)
		if (py.PyModule_AddObject(module, each->ml_name,
					  py.PyCMethod_New((PyMethodDef *)each, self, NULL, NULL)) <
		    0)
			return -ENOMEM;
	return py.PyModule_AddObject(module, "PerfEvent", host->event_type) < 0 ? -ENOMEM : 0;
}

/* Signals, the locale and the environment stay as kscope has them. */
static PyStatus initialize(const word_vec *argv)
{
	PyPreConfig early;
	PyConfig config;
	PyStatus status;

	py.PyPreConfig_InitPythonConfig(&early);
	early.configure_locale = false;
	early.parse_argv = false;
	early.utf8_mode = true;
	status = py.Py_PreInitialize(&early);
	if (py.PyStatus_Exception(status))
		return status;

	py.PyConfig_InitPythonConfig(&config);
	config.install_signal_handlers = false;
	config.configure_c_stdio = false;
	config.parse_argv = false;
	/* They would belong to root. */
	config.write_bytecode = false;
	/* Otherwise the first python3 on PATH, of any version, says where the standard library is. */
	status = py.PyConfig_SetBytesString(&config, &config.program_name,
					    PYTHON_PREFIX "/bin/" PYTHON_NAME);
	if (!py.PyStatus_Exception(status))
		status = py.PyConfig_SetBytesArgv(&config, argv->len, (char *const *)argv->at);
	if (!py.PyStatus_Exception(status))
		status = py.Py_InitializeFromConfig(&config);
	py.PyConfig_Clear(&config);
	return status;
}

int python_load(struct error *err)
{
	return python_api_load(&py, err);
}

int interpreter_start(struct host *host, struct error *err)
{
	__autorelease PyObject *code = NULL;
	int r = python_load(err);
	PyStatus status;

	if (r < 0)
		return r;
	if (py.Py_IsInitialized())
		return error_usage(err,
				   "a run can have only one script; give all the events to it");
	status = initialize(host->dev->words);
	if (py.PyStatus_Exception(status))
		return error_system(err, -EIO,
				    "cannot start Python: %s; check PYTHONHOME and PYTHONPATH",
				    status.err_msg ?: "it exited");
	host->running = true;
	host->thread = pthread_self();

	if (add_host_module(host) == 0)
		code = py.Py_CompileStringExFlags(python_runtime, "<kscope>", Py_file_input, NULL,
						  -1);
	host->runtime = code ? py.PyImport_ExecCodeModule("_kscope_runtime", code) : NULL;
	if (host->runtime)
		return 0;
	py.PyErr_Print();
	return error_system(err, -EIO, "cannot start Python; check PYTHONHOME and PYTHONPATH");
}
