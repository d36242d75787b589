// The library that the CUDA driver loads into a recorded program, through CUDA_INJECTION64_PATH.
//
// It counts launches, and returns at once from those that specrun has marked as ignored. For anything else
// it stops the calling thread, connects to specrun, and calls the functions that specrun asks for. So every
// decision is made in Python, outside the program. injection.py has the same structs.
//
// It declares the little that it needs of CUPTI and the driver, so that it builds without their headers.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { SLOTS = 1 << 18, PROBES = 64, CALLBACKS = 2048, TENSOR_MAPS = 1024, ARGUMENTS = 4, DRIVER_API = 1 };

// The start of CUpti_CallbackData.
struct callback {
  int is_exit;
  const char* function;
  const uint64_t* arguments;
  const int* status;
};

// An entry of the hash table that all processes share with specrun, for a kernel or for one shape of it.
struct slot {
  uint64_t key, count, is_ignored;
};

struct event {
  char kind[16], function[64];
  uint64_t process, status, arguments, kernel, shape, tensor_maps, tensor_map_count;
};

// An argument with a size is a buffer, which is sent before the call or returned after it.
struct request {
  char function[64];
  struct {
    uint64_t value, sent, returned;
  } arguments[ARGUMENTS];
};

struct tensor_map {
  uint8_t bytes[128];
  uint64_t shape[5], strides[5];
  uint32_t box[5], element_strides[5], data_type, rank, interleave, swizzle, fill, unused;
};

enum kind { NONE, LAUNCH, LAUNCH_EX, LOAD, HANDLE, UNLOAD, TENSOR_MAP, GRAPH, WAIT };

// A name that ends in `*` is a prefix. Any name also stands for its versions, such as `_v2` and `_ptsz`.
static const struct {
  const char* name;
  enum kind kind;
} watched[] = {
    {"cuLaunchKernel", LAUNCH},       {"cuLaunchCooperativeKernel", LAUNCH},
    {"cuLaunchKernelEx", LAUNCH_EX},  {"cuModuleLoad*", LOAD},
    {"cuLibraryLoad*", LOAD},         {"cuLibraryGetKernel", HANDLE},
    {"cuLibraryGetModule", HANDLE},   {"cuKernelGetFunction", HANDLE},
    {"cuModuleUnload", UNLOAD},       {"cuLibraryUnload", UNLOAD},
    {"cuCtxDestroy", UNLOAD},         {"cuDevicePrimaryCtxReset", UNLOAD},
    {"cuGraphInstantiate*", GRAPH},   {"cuTensorMapEncodeTiled", TENSOR_MAP},
    {"cuCtxSynchronize", WAIT},       {"cuStreamSynchronize", WAIT},
    {"cuEventSynchronize", WAIT},     {"cuMemcpyDtoH*", WAIT},
};

static uint8_t kinds[CALLBACKS];
static struct slot* slots;
static struct sockaddr_un recorder = {AF_UNIX, ""};
static void* driver;
// `unloads` is part of each key, because the driver reuses the handles of an unloaded module.
static uint64_t process, unloads, last_kernel, tensor_map_count;
static struct tensor_map tensor_maps[TENSOR_MAPS];
static int has_faulted;
static __thread int is_serving, open_launch = -1;

static uint64_t mixed(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
  return hash ^ hash >> 32;
}

// Find or add a key. Slot 0 is always ignored, and takes the keys that do not fit.
static uint64_t slot_of(uint64_t key) {
  for (uint64_t probe = 0; probe < PROBES; probe++) {
    uint64_t index = 1 + (key + probe) % (SLOTS - 1), found = slots[index].key;
    if (!found) found = __sync_val_compare_and_swap(&slots[index].key, 0, key);
    if (!found || found == key) return index;
  }
  return 0;
}

static int transfer(int connection, void* bytes, uint64_t size, int is_sent) {
  for (char* at = bytes; size;) {
    ssize_t count = is_sent ? send(connection, at, size, MSG_NOSIGNAL) : recv(connection, at, size, 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return 0;
    at += count, size -= count;
  }
  return 1;
}

// Make one call. The answer says whether the function exists and what it returned, and then has the buffers.
static int answer(int connection, const struct request* request) {
  uint64_t values[ARGUMENTS], result[2] = {0, 0};
  void* buffers[ARGUMENTS] = {0};
  int ok = 1;
  for (int n = 0; n < ARGUMENTS; n++) {
    uint64_t sent = request->arguments[n].sent, size = sent + request->arguments[n].returned;
    if (size) ok = ok && (buffers[n] = calloc(size + 1, 1)) && transfer(connection, buffers[n], sent, 0);
    values[n] = size ? (uint64_t)buffers[n] : request->arguments[n].value;
  }
  void* library = strncmp(request->function, "cu", 2) ? RTLD_DEFAULT : driver;
  uint64_t (*function)(uint64_t, uint64_t, uint64_t, uint64_t) = dlsym(library, request->function);
  if (ok && function) result[0] = 1, result[1] = function(values[0], values[1], values[2], values[3]);
  ok = ok && transfer(connection, result, sizeof result, 1);
  for (int n = 0; n < ARGUMENTS; n++) {
    ok = ok && transfer(connection, buffers[n], request->arguments[n].returned, 1);
    free(buffers[n]);
  }
  return ok;
}

// Report an event and serve requests. A request with no name keeps the connection for the launch's return.
// Closing the connection lets the program go on, so the program also survives the end of specrun.
static int report(int connection, const char* kind, struct event event) {
  int saved_errno = errno, ok = 1;
  if (connection < 0) {
    connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    do ok = !connect(connection, (struct sockaddr*)&recorder, sizeof recorder);
    while (!ok && errno == EINTR);
  }
  strncpy(event.kind, kind, sizeof event.kind - 1);
  event.process = process;
  event.tensor_maps = (uint64_t)tensor_maps, event.tensor_map_count = tensor_map_count;
  is_serving = 1;
  ok = ok && transfer(connection, &event, sizeof event, 1);
  struct request request;
  while (ok && (ok = transfer(connection, &request, sizeof request, 0)) && request.function[0])
    ok = answer(connection, &request);
  is_serving = 0;
  if (!ok) close(connection);
  errno = saved_errno;
  return ok ? connection : -1;
}

static struct event event_of(const struct callback* call, uint64_t kernel, uint64_t shape) {
  struct event event = {.arguments = (uint64_t)call->arguments, .kernel = kernel, .shape = shape};
  event.status = call->is_exit ? *call->status : 0;
  strncpy(event.function, call->function, sizeof event.function - 1);
  return event;
}

// `geometry` is the grid, the block and the bytes of shared memory.
static void before_launch(const struct callback* call, uint64_t function, const uint32_t* geometry) {
  uint64_t key = mixed(mixed(process, unloads), function), kernel = last_kernel = slot_of(key);
  __sync_fetch_and_add(&slots[kernel].count, 1);
  if (slots[kernel].is_ignored) return;
  for (int n = 0; n < 7; n++) key = mixed(key, geometry[n]);
  uint64_t shape = slot_of(key);
  if (!slots[shape].is_ignored) open_launch = report(-1, "launch", event_of(call, kernel, shape));
}

// The program may free these arrays, and may encode maps for every launch, so the latest are kept here.
static void keep_tensor_map(const void* encoded) {
  const struct {
    const void* map;
    uint32_t data_type, rank;
    const void *address, *shape, *strides, *box, *element_strides;
    uint32_t interleave, swizzle, promotion, fill;
  }* given = encoded;
  struct tensor_map* map = &tensor_maps[__sync_fetch_and_add(&tensor_map_count, 1) % TENSOR_MAPS];
  *map = (struct tensor_map){.data_type = given->data_type, .rank = given->rank, .fill = given->fill};
  map->interleave = given->interleave, map->swizzle = given->swizzle;
  memcpy(map->bytes, given->map, sizeof map->bytes);
  memcpy(map->shape, given->shape, 8 * given->rank);
  memcpy(map->strides, given->strides, 8 * (given->rank - 1));
  memcpy(map->box, given->box, 4 * given->rank);
  memcpy(map->element_strides, given->element_strides, 4 * given->rank);
}

// The errors of a kernel that failed, from CUDA_ERROR_ILLEGAL_ADDRESS to CUDA_ERROR_LAUNCH_FAILED.
static int is_fault(int status) {
  return status == 700 || status == 702 || status == 710 || (status >= 714 && status <= 719);
}

static void after_call(const struct callback* call, enum kind kind) {
  const uint64_t* arguments = call->arguments;
  if (open_launch >= 0) open_launch = report(open_launch, "return", event_of(call, 0, 0));
  if (is_fault(*call->status) && !__sync_lock_test_and_set(&has_faulted, 1))
    report(-1, "fault", event_of(call, last_kernel, 0));
  if (*call->status) return;
  if (kind == LOAD) report(-1, "load", event_of(call, 0, 0));
  if (kind == GRAPH) report(-1, "graph", event_of(call, 0, 0));
  if (kind == UNLOAD) __sync_fetch_and_add(&unloads, 1);
  if (kind == TENSOR_MAP) keep_tensor_map(arguments);
  if (kind == HANDLE) {
    uint64_t key = mixed(mixed(mixed(process, unloads), arguments[1]), *(const uint64_t*)arguments[0]);
    if (!__sync_lock_test_and_set(&slots[slot_of(key)].is_ignored, 1)) report(-1, "handle", event_of(call, 0, 0));
  }
}

static void on_call(void* unused, int domain, uint32_t id, const struct callback* call) {
  (void)unused;
  if (is_serving || domain != DRIVER_API || id >= CALLBACKS) return;
  const uint64_t* arguments = call->arguments;
  if (call->is_exit) after_call(call, kinds[id]);
  else if (kinds[id] == LAUNCH) before_launch(call, arguments[0], (const uint32_t*)(arguments + 1));
  else if (kinds[id] == LAUNCH_EX && arguments[0]) before_launch(call, arguments[1], (const uint32_t*)arguments[0]);
}

static enum kind kind_of(const char* function) {
  for (size_t n = 0; n < sizeof watched / sizeof *watched; n++) {
    const char* name = watched[n].name;
    size_t length = strcspn(name, "*");
    if (!strncmp(function, name, length) && (name[length] || !function[length] || function[length] == '_'))
      return watched[n].kind;
  }
  return NONE;
}

// Returns 0, or CUPTI's error. 999 is its unknown one.
static int subscribe(const char* folder) {
  char path[4096];
  snprintf(path, sizeof path, "%s/slots", folder);
  int file = open(path, O_RDWR | O_CLOEXEC);
  slots = mmap(0, SLOTS * sizeof *slots, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  void *cupti = dlopen(getenv("SPECRUN_RECORD_CUPTI"), RTLD_NOW), *subscriber;
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (slots == MAP_FAILED || !cupti || !driver) return 999;
  int (*start)(void**, void*, void*) = dlsym(cupti, "cuptiSubscribe");
  int (*get_name)(int, uint32_t, const char**) = dlsym(cupti, "cuptiGetCallbackName");
  int (*enable)(uint32_t, void*, int, uint32_t) = dlsym(cupti, "cuptiEnableCallback");
  int status = start(&subscriber, on_call, 0);
  for (uint32_t id = 1; !status && id < CALLBACKS; id++) {
    const char* name = 0;
    if (!get_name(DRIVER_API, id, &name) && name && (kinds[id] = kind_of(name)))
      status = enable(1, subscriber, DRIVER_API, id);
  }
  return status;
}

// The driver calls this from cuInit.
int InitializeInjection(void) {
  const char* folder = getenv("SPECRUN_RECORD_FOLDER");
  if (!folder || process) return 1;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  process = mixed(mixed(getpid(), now.tv_sec), now.tv_nsec);
  snprintf(recorder.sun_path, sizeof recorder.sun_path, "%s/socket", folder);
  report(-1, "start", (struct event){.status = subscribe(folder)});
  return 1;
}
