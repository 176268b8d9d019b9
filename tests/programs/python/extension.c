// An extension for every CPython. It declares the little that it needs of the stable ABI, so no headers are wanted.

typedef struct object object;
struct method { const char *name; object *(*function)(object *, object *); int flags; const char *doc; };
struct module { long references; void *type, *init; long index; void *copy; const char *name, *doc; long size; struct method *methods; void *rest[4]; };
int PyArg_ParseTuple(object *, const char *, ...), PyCapsule_IsValid(object *, const char *);
object *PyLong_FromLong(long), *PyObject_CallFunction(object *, const char *, ...), *PyModule_Create2(struct module *, int);
void **PyThreadState_Get(void);

static object *add(object *self, object *arguments) {
    int a = 0, b = 0; // @add
    PyArg_ParseTuple(arguments, "ii", &a, &b);
    return PyLong_FromLong(a + b); // @sum
}

static object *apply(object *self, object *arguments) {
    object *function, *result;
    int n = 0;
    PyArg_ParseTuple(arguments, "Oi", &function, &n);
    result = PyObject_CallFunction(function, "i", n); // @call
    return result; // @called
}

// Whether the state of the thread has the trace function that hpd uses.
static object *is_traced(object *self, object *arguments) {
    int found = 0;
    for (int word = 0; word < 16; word++) found |= PyThreadState_Get()[word] == (void *)PyCapsule_IsValid;
    return PyLong_FromLong(found);
}

static object *overrun(object *self, object *arguments) {
    long address, count;
    PyArg_ParseTuple(arguments, "ll", &address, &count);
    ((double *)address)[count] = 1; // @overrun
    return PyLong_FromLong(0);
}

static struct method methods[] = {{"add", add, 1}, {"apply", apply, 1}, {"is_traced", is_traced, 1}, {"overrun", overrun, 1}, {0}};
static struct module definition = {.references = 1, .name = "extension", .size = -1, .methods = methods};

object *PyInit_extension(void) { return PyModule_Create2(&definition, 3); }
