/* A real external delegate for the tests. It takes float NEG nodes, and adds its `offset` option to them.
 * It also stands in for libedgetpu: it runs the stand-in compiler's custom op, and its only device is usb:0.
 *
 * The wheels ship no TFLite headers, so the leading fields of the C interface's structs are declared here. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CUSTOM = 32, NEG = 59, FLOAT32 = 1 };
/* Without this flag the interpreter prepares every node first, and stops at the custom op. */
enum { ALLOW_DYNAMIC_TENSORS = 1 };

typedef struct { int size, data[]; } Ints;
typedef struct { int type; float *data; Ints *dims; char skipped[16]; size_t bytes; char rest[64]; } Tensor;
typedef struct { Ints *inputs, *outputs, *intermediates, *temporaries; void *user_data, *builtin_data; const char *options; } Node;
typedef struct Context Context;
typedef struct {
  void *(*init)(Context *, const char *, size_t);
  void (*free)(Context *, void *);
  int (*prepare)(Context *, Node *);
  int (*invoke)(Context *, Node *);
  void *profiling_string;
  int32_t builtin_code;
  const char *custom_name;
  int version;
  void *later_fields[8];
} Registration;
typedef struct Delegate {
  void *data;
  int (*prepare)(Context *, struct Delegate *);
  void *buffer_calls[3];
  int64_t flags;
  void *later_fields[8];
  float offset;
} Delegate;
struct Context {
  size_t tensor_count;
  int (*get_plan)(Context *, Ints **);
  Tensor *tensors;
  void *skipped[4];
  int (*get_node)(Context *, int, Node **, Registration **);
  int (*replace)(Context *, Registration, const Ints *, Delegate *);
};
typedef struct { Delegate *delegate; Ints *nodes; } Parameters;

/* One output of one node. The letter is N to negate, or A for the absolute value. */
typedef struct { int input, output; char letter; } Step;
typedef struct { float offset; int count; Step steps[64]; } Kernel;

static void *init(Context *context, const char *buffer, size_t length) {
  const Parameters *parameters = (const Parameters *)buffer;
  Kernel *kernel = calloc(1, sizeof *kernel);
  kernel->offset = parameters->delegate->offset;
  for (int n = 0; n < parameters->nodes->size; n++) {
    Node *node;
    Registration *op;
    context->get_node(context, parameters->nodes->data[n], &node, &op);
    for (int k = 0; k < node->outputs->size; k++) {
      char letter = op->builtin_code == NEG ? 'N' : node->options[k];
      kernel->steps[kernel->count++] = (Step){node->inputs->data[0], node->outputs->data[k], letter};
    }
  }
  return kernel;
}

static void release(Context *context, void *kernel) { free(kernel); }

static int invoke(Context *context, Node *node) {
  Kernel *kernel = node->user_data;
  for (Step *step = kernel->steps; step < kernel->steps + kernel->count; step++) {
    Tensor *in = &context->tensors[step->input], *out = &context->tensors[step->output];
    /* A tensor inside the delegated part gets no memory from the interpreter. */
    if (!out->data) out->data = malloc(out->bytes);
    for (size_t i = 0; i < out->bytes / sizeof(float); i++)
      out->data[i] = (step->letter == 'N' ? -in->data[i] : fabsf(in->data[i])) + kernel->offset;
  }
  return 0;
}

static int claim_nodes(Context *context, Delegate *delegate) {
  Ints *plan;
  context->get_plan(context, &plan);
  Ints *taken = calloc(plan->size + 1, sizeof(int));
  for (int n = 0; n < plan->size && taken->size < 32; n++) {
    Node *node;
    Registration *op;
    context->get_node(context, plan->data[n], &node, &op);
    int is_compiled = op->builtin_code == CUSTOM && !strcmp(op->custom_name, "edgetpu-custom-op");
    if (is_compiled || (op->builtin_code == NEG && context->tensors[node->inputs->data[0]].type == FLOAT32))
      taken->data[taken->size++] = plan->data[n];
  }
  Registration kernel = {.init = init, .free = release, .invoke = invoke, .custom_name = "test", .version = 1};
  int status = context->replace(context, kernel, taken, delegate);
  free(taken);
  return status;
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void (*report)(const char *)) {
  float offset = 0;
  for (size_t i = 0; i < count; i++) {
    if (!strcmp(keys[i], "offset")) {
      offset = atof(values[i]);
    } else if (strcmp(keys[i], "device")) {
      report("unknown option");
      return NULL;
    } else if (strcmp(values[i], "usb") && strcmp(values[i], "usb:0")) {
      return NULL;
    }
  }
  Delegate *delegate = calloc(1, sizeof *delegate);
  *delegate = (Delegate){.prepare = claim_nodes, .flags = ALLOW_DYNAMIC_TENSORS, .offset = offset};
  return delegate;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) {
  fputs("delegate released\n", stderr);
  free(delegate);
}
