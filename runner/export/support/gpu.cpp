// Runs a case on the GPU, through the CUDA runtime.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <time.h>
#include <unistd.h>

#include "layout.h"
#include "verdict.h"

namespace specrun {
namespace {

constexpr int64_t GUARD = 8192;
// Guard zones are checked after each of this many launches, to name the launch at fault, and again at the
// end.
constexpr int WATCHED_LAUNCHES = 32;

bool has_timeouts = true;
std::map<std::string, std::string> images;

Text kind_of(cudaError_t error) {
  switch (error) {
    case cudaErrorIllegalAddress:
    case cudaErrorInvalidAddressSpace: return "out_of_bounds";
    case cudaErrorMisalignedAddress: return "misaligned";
    case cudaErrorAssert:
    case cudaErrorLaunchFailure:
    case cudaErrorIllegalInstruction: return "trap";
    case cudaErrorLaunchTimeout: return "timeout";
    case cudaErrorHardwareStackError:
    case cudaErrorInvalidPc:
    case cudaErrorUnknown: return "crash";
    case cudaErrorMemoryAllocation: return "limit";
    default: return "unsupported";
  }
}

void call(cudaError_t error, Text name, Text where) {
  if (error) throw Finding{kind_of(error), format("`%s`: %s", name, cudaGetErrorString(error)), where};
}

// The bytes of a guard zone. Each zone differs, so that a copy from one to another shows. Around floats they
// are signaling NaNs, which any arithmetic changes.
std::string guard_zone(const Type& type, int zone) {
  std::string bytes(GUARD, '\0');
  for (int k = 0; k < GUARD; k++) bytes[k] = char((k * 89 + k / 251 + zone * 53 + 150) % 251 + 2);
  for (int k = 0; type.kind == Kind::real && type.size > 1 && k < GUARD; k += type.size) {
    Bits unit = Bits(1) << type.mantissa, exponent = (Bits(1) << (8 * type.size - 1)) - unit;
    Bits word = (bits_at(&bytes[k], type.size) | exponent | 1) & ~(unit / 2);
    memcpy(&bytes[k], &word, type.size);
  }
  return bytes;
}

std::string repeated(std::string content, size_t size) {
  while (content.size() < size) content.append(content, 0, size - content.size());
  content.resize(size);
  return content;
}

cudaChannelFormatDesc channels_of(const Item& item) {
  // CUDA has no 64-bit format, so an f64 is two i32.
  bool is_split = item.type.size == 8;
  int size = is_split ? 4 : item.type.size, count = int(item.element_size / size), bits = 8 * size;
  cudaChannelFormatKind kind = is_split || item.type.kind == Kind::integer ? cudaChannelFormatKindSigned
                               : item.type.kind == Kind::real              ? cudaChannelFormatKindFloat
                                                                           : cudaChannelFormatKindUnsigned;
  return {bits, count > 1 ? bits : 0, count > 2 ? bits : 0, count > 3 ? bits : 0, kind};
}

cudaTextureDesc settings_of(const Reference& texture, const Item& source) {
  cudaTextureDesc settings{};
  for (cudaTextureAddressMode& mode : settings.addressMode) {
    mode = same(texture.address, "wrap")     ? cudaAddressModeWrap
           : same(texture.address, "mirror") ? cudaAddressModeMirror
           : same(texture.address, "border") ? cudaAddressModeBorder
                                             : cudaAddressModeClamp;
  }
  settings.filterMode = same(texture.filter, "linear") ? cudaFilterModeLinear : cudaFilterModePoint;
  bool is_scaled = same(texture.read, "normalized") && !is_float(source.type);
  settings.readMode = is_scaled ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
  settings.normalizedCoords = same(texture.coords, "normalized");
  return settings;
}

double seconds_now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

// Captures what kernels print during its lifetime. The text still reaches stdout afterwards.
class OutputCapture {
 public:
  explicit OutputCapture(std::string& printed) : printed(printed) {
    if (!file) throw Finding{"limit", "no temporary file can be made for what the kernels print"};
    fflush(stdout);
    dup2(fileno(file), STDOUT_FILENO);
  }

  ~OutputCapture() {
    fflush(stdout);
    dup2(terminal, STDOUT_FILENO);
    close(terminal);
    rewind(file);
    std::string text = read_rest(file);
    fclose(file);
    fwrite(text.data(), 1, text.size(), stdout);
    printed += text;
  }

 private:
  std::string& printed;
  FILE* file = tmpfile();
  int terminal = dup(STDOUT_FILENO);
};

// A buffer or CUDA array on the GPU.
struct Allocation {
  const Item* item;
  int64_t size;
  char* address = nullptr;
  cudaArray_t array = nullptr;
  std::string zones[2] = {};
  std::string original = "",
              relocated = "";  // the contents before and after relocation, if it contains pointers
  std::string image = "";  // the allocation as it was filled, if it has a layout
  Array snapshot = {};

  void copy(char* host, cudaMemcpyKind direction) const {
    bool is_upload = direction == cudaMemcpyHostToDevice;
    if (!array) {
      return call(cudaMemcpy(is_upload ? address : host, is_upload ? host : address, size, direction),
                  item->name, item->where);
    }
    size_t width = item->extent[0], height = std::max(item->extent[1], 1L),
           depth = std::max(item->extent[2], 1L);
    cudaMemcpy3DParms copy{};
    (is_upload ? copy.dstArray : copy.srcArray) = array;
    (is_upload ? copy.srcPtr : copy.dstPtr) = {host, width * item->element_size, width, height};
    copy.extent = {width, height, depth};
    copy.kind = direction;
    call(cudaMemcpy3D(&copy), item->name, item->where);
  }

  std::string download() const {
    std::string content(size, '\0');
    copy(content.data(), cudaMemcpyDeviceToHost);
    return content;
  }

  char* zone(int side) const { return side ? address + size : address - GUARD; }

  void check_guards(Text culprit, Text where) const {
    for (int side : {1, 0}) {
      std::string now = zones[side];
      if (!now.empty())
        call(cudaMemcpy(now.data(), zone(side), GUARD, cudaMemcpyDeviceToHost), item->name, where);
      if (now == zones[side]) continue;
      int64_t offset = zone(side) - address +
                       (std::mismatch(now.begin(), now.end(), zones[side].begin()).first - now.begin());
      throw wrote(culprit, side ? "past the end" : "before the start", offset, where);
    }
    if (int64_t offset = image.empty() ? -1 : changed_gap(*item, image, download()); offset >= 0)
      throw wrote(culprit, offset < item->layout.start ? "before the start" : "between the elements", offset, where);
  }

  Finding wrote(Text culprit, Text place, int64_t offset, Text where) const {
    int64_t scaled = (offset - item->layout.start) * (item->type.is_packed ? 2 : 1);
    int64_t element = int64_t(floored_quotient(scaled, item->element_size).integer);
    return {"out_of_bounds", format("`%s` wrote %s of `%s`, at index %ld", culprit, place, item->name, element),
            where, item->name};
  }
};

// The function is looked up through the runtime, so that the program need not link to the driver's library.
CUtensorMap encode_tensor_map(const Reference& target, const Allocation& source) {
  static const std::map<std::string, CUtensorMapDataType> types = {
      {"UINT8", CU_TENSOR_MAP_DATA_TYPE_UINT8},       {"UINT16", CU_TENSOR_MAP_DATA_TYPE_UINT16},
      {"UINT32", CU_TENSOR_MAP_DATA_TYPE_UINT32},     {"INT32", CU_TENSOR_MAP_DATA_TYPE_INT32},
      {"UINT64", CU_TENSOR_MAP_DATA_TYPE_UINT64},     {"INT64", CU_TENSOR_MAP_DATA_TYPE_INT64},
      {"FLOAT16", CU_TENSOR_MAP_DATA_TYPE_FLOAT16},   {"FLOAT32", CU_TENSOR_MAP_DATA_TYPE_FLOAT32},
      {"BFLOAT16", CU_TENSOR_MAP_DATA_TYPE_BFLOAT16}, {"FLOAT64", CU_TENSOR_MAP_DATA_TYPE_FLOAT64}};
  void* encode = nullptr;
  call(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault, nullptr),
       target.source, source.item->where);
  TensorMap tiling = target.tiling;
  tiling.strides.push_back(0);  // the driver refuses a null pointer, even for a tensor of one axis
  CUtensorMapSwizzle swizzle = tiling.swizzle == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                               : tiling.swizzle == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                               : tiling.swizzle == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                                      : CU_TENSOR_MAP_SWIZZLE_NONE;
  CUtensorMap map;
  if (!encode || reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(encode)(
                     &map, types.at(tiling.type), cuuint32_t(tiling.shape.size()), source.address + target.offset,
                     tiling.shape.data(), tiling.strides.data(), tiling.box.data(), tiling.element_strides.data(),
                     CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                     CUtensorMapFloatOOBfill(tiling.fills_nan)))
    throw Finding{"unsupported", format("the driver refuses the tensor map of `%s`", target.source),
                  source.item->where};
  return map;
}

class GpuSession : public Session {
 public:
  GpuSession(const Case& c, bool second) : captures_output(c.printed) {
    // Only a new context resets all the modules' variables to their initial values.
    if (second) call(cudaDeviceReset(), c.id, "");
    // The driver silently drops printed lines once its buffer is full.
    call(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 64 << 20), c.id, "");
    for (const Item& item : c.items) allocate(item);
    for (Allocation& memory : memories) fill(memory, second);
  }

  void launch(const Launch& launch) override {
    for (Allocation& memory : memories) memory.snapshot = {};
    const void* kernel = find_kernel(launch);
    std::vector<std::string> values;
    std::vector<void*> parameters;
    for (const Argument& argument : launch.arguments)
      values.push_back(relocated(argument.bytes, argument.relocations));
    for (std::string& value : values) parameters.push_back(value.data());
    std::unique_ptr<OutputCapture> capture(captures_output ? new OutputCapture(printed) : nullptr);
    start(kernel, launch, parameters.data());
    wait_for(launch);
    if (++launched > WATCHED_LAUNCHES) return;
    for (const Allocation& memory : memories) memory.check_guards(launch.kernel.name, launch.where);
  }

  void finish() override {
    for (const Allocation& memory : memories) memory.check_guards("one of the kernels", memory.item->where);
  }

  // Copies a buffer to the host. Pointers that no kernel changed are restored to their bytes in the data
  // file.
  Array read(Text name) override {
    Allocation& memory = named(name);
    if (!memory.snapshot.is_none()) return memory.snapshot;
    if (const Item& item = *memory.item; item.layout.span)
      return memory.snapshot = Array(item.type, item.shape, gather(item, memory.download()));
    Array contents(memory.item->type, memory.item->shape);
    memory.copy(contents.first, cudaMemcpyDeviceToHost);
    for (const Relocation& each : memory.item->relocations)
      if (!memcmp(contents.first + each.offset, &memory.relocated[each.offset], each.target.size()))
        memcpy(contents.first + each.offset, &memory.original[each.offset], each.target.size());
    return memory.snapshot = contents;
  }

 private:
  bool captures_output;
  int launched = 0;
  std::vector<Allocation> memories;
  std::map<std::string, int64_t> handles;
  std::map<std::string, cudaLibrary_t> libraries;

  Allocation& named(Text name) {
    for (Allocation& memory : memories)
      if (same(memory.item->name, name)) return memory;
    spec_error(format("`%s` is not a buffer or an array", name));
  }

  cudaLibrary_t library(Text file) {
    if (!libraries.count(file)) {
      // The runtime may read an image only when it is first used.
      const std::string& image = images.emplace(file, read_file(file)).first->second;
      cudaLibrary_t* loaded = &libraries[file];
      call(cudaLibraryLoadData(loaded, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0), file, "");
    }
    return libraries[file];
  }

  void allocate(const Item& item) {
    Allocation memory{&item, item.layout.span ? item.layout.span : count_of(item.shape) * item.type.size};
    void* address = nullptr;
    auto must = [&](cudaError_t error) { call(error, item.name, item.where); };
    if (!item.extent.empty()) {
      cudaChannelFormatDesc channels = channels_of(item);
      unsigned flags = item.layered * cudaArrayLayered | item.has_surface * cudaArraySurfaceLoadStore;
      must(cudaMalloc3DArray(&memory.array, &channels,
                             {size_t(item.extent[0]), size_t(item.extent[1]), size_t(item.extent[2])},
                             flags));
    } else if (const Symbol& variable = item.variable; variable.name) {
      must(variable.file ? cudaLibraryGetGlobal(&address, nullptr, library(variable.file), variable.symbol)
                         : cudaGetSymbolAddress(&address, variable.address));
      memory.address = static_cast<char*>(address);
    } else {
      must(cudaMalloc(&address, memory.size + 2 * GUARD));
      memory.address = static_cast<char*>(address) + GUARD;
      for (int side : {0, 1}) {
        memory.zones[side] = guard_zone(item.type, int(2 * memories.size() + side));
        must(cudaMemcpy(memory.zone(side), memory.zones[side].data(), GUARD, cudaMemcpyHostToDevice));
      }
    }
    memories.push_back(memory);
  }

  void fill(Allocation& memory, bool second) {
    const Item& item = *memory.item;
    std::string content = item.file ? read_file(item.file) : from_hex(item.poison[second]);
    int64_t size = count_of(item.shape) * item.type.size;
    if (item.file && int64_t(content.size()) != size)
      spec_error(format("`%s` should have %ld bytes", item.file, size));
    content = repeated(content, size);
    if (item.layout.span) {
      memory.image = repeated(memory.zones[0], memory.size);
      scatter(item, content, memory.image);
      content = memory.image;
    }
    if (!item.relocations.empty()) {
      memory.original = content;
      memory.relocated = content = relocated(content, item.relocations);
    }
    memory.copy(content.data(), cudaMemcpyHostToDevice);
  }

  std::string relocated(std::string bytes, const std::vector<Relocation>& relocations) {
    for (const Relocation& each : relocations) {
      if (each.target.kind == Reference::tensor_map) {
        CUtensorMap map = encode_tensor_map(each.target, named(each.target.source));
        memcpy(&bytes[each.offset], &map, sizeof map);
        continue;
      }
      int64_t word = resolve(each.target);
      memcpy(&bytes[each.offset], &word, 8);
    }
    return bytes;
  }

  int64_t resolve(const Reference& target) {
    const Allocation& source = named(target.source);
    if (target.kind == Reference::pointer) return int64_t(source.address + target.offset);
    std::string key = format("%d %s %s %s %s %s", target.kind, target.filter, target.address, target.coords,
                             target.read, target.source);
    if (handles.count(key)) return handles[key];
    cudaResourceDesc resource{};
    resource.resType = source.array ? cudaResourceTypeArray : cudaResourceTypeLinear;
    if (source.array)
      resource.res.array.array = source.array;
    else
      resource.res.linear = {source.address, channels_of(*source.item), size_t(source.size)};
    cudaTextureDesc settings = settings_of(target, *source.item);
    unsigned long long object;
    call(target.kind == Reference::surface ? cudaCreateSurfaceObject(&object, &resource)
                                           : cudaCreateTextureObject(&object, &resource, &settings, nullptr),
         target.source, source.item->where);
    return handles[key] = object;
  }

  // Also checks the size of each argument: the driver would read past the end of one that is too short.
  const void* find_kernel(const Launch& launch) {
    const Symbol& symbol = launch.kernel;
    cudaKernel_t loaded = nullptr;
    if (symbol.file)
      call(cudaLibraryGetKernel(&loaded, library(symbol.file), symbol.symbol), symbol.name, launch.where);
    const void* kernel = symbol.file ? loaded : symbol.address;
    cudaFuncAttributes attributes;
    call(cudaFuncGetAttributes(&attributes, kernel), symbol.name, launch.where);
    for (size_t k = 0, offset, size; k < launch.arguments.size(); k++)
      if (cudaFuncGetParamInfo(kernel, k, &offset, &size) || size != launch.arguments[k].bytes.size())
        throw Finding{"spec", format("argument %zu does not fit `%s`", k + 1, symbol.name), launch.where};
    return kernel;
  }

  static void start(const void* kernel, const Launch& launch, void** parameters) {
    auto must = [&](cudaError_t error) { call(error, launch.kernel.name, launch.where); };
    const auto &grid = launch.grid, &block = launch.block, &cluster = launch.cluster;
    cudaLaunchAttribute attributes[2] = {};
    cudaLaunchConfig_t config{
        {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, launch.shared, nullptr, attributes, 0};
    static size_t stack = 0;  // the driver reallocates on every change
    if (stack != launch.stack) must(cudaDeviceSetLimit(cudaLimitStackSize, stack = launch.stack));
    if (launch.shared)
      must(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, int(launch.shared)));
    if (cluster.x * cluster.y * cluster.z > 8)
      must(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    if (cluster.x) {
      attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
      attributes[config.numAttrs++].val.clusterDim = {cluster.x, cluster.y, cluster.z};
    }
    if (launch.cooperative) {
      attributes[config.numAttrs].id = cudaLaunchAttributeCooperative;
      attributes[config.numAttrs++].val.cooperative = 1;
    }
    must(cudaLaunchKernelExC(&config, kernel, parameters));
  }

  static void wait_for(const Launch& launch) {
    double deadline = seconds_now() + launch.timeout;
    while (has_timeouts && cudaStreamQuery(nullptr) == cudaErrorNotReady) {
      if (seconds_now() > deadline && cudaStreamQuery(nullptr) == cudaErrorNotReady) {
        throw Finding{
            "timeout",
            format("`%s` was still running at its timeout of %g s", launch.kernel.name, launch.timeout),
            launch.where};
      }
    }
    call(cudaDeviceSynchronize(), launch.kernel.name, launch.where);
  }
};

std::string why_not_here(const Case& c) {
  cudaDeviceProp gpu;
  cudaError_t error = cudaGetDeviceProperties(&gpu, 0);
  if (error || (error = cudaFree(nullptr)))
    return format("there is no GPU to use (%s)", cudaGetErrorString(error));
  if (10 * gpu.major + gpu.minor < c.least_compute)
    return format("it needs compute capability %.1f", c.least_compute / 10.0);
  return gpu.totalGlobalMem < c.least_memory ? format("it needs %lu bytes of memory", c.least_memory) : "";
}

}  // namespace

int run(const Case& c, int argc, char** argv) {
  has_timeouts = argc < 2;
  if (argc > 2 || (argc == 2 && !same(argv[1], "--no-timeout"))) {
    fprintf(stderr, "usage: %s [--no-timeout]\n", argv[0]);
    return IN_ERROR;
  }
  std::unique_ptr<char, void (*)(void*)> program(realpath("/proc/self/exe", nullptr), free);
  if (program) folder.assign(program.get(), strrchr(program.get(), '/') + 1);
  if (std::string reason = why_not_here(c); !reason.empty())
    return report(c, "SKIPPED", NOT_RUN, {{"device", reason}});
  Findings findings =
      run_case(c, [](const Case& c, bool second) -> Session* { return new GpuSession(c, second); });
  Exit code = conclude(c, findings);
  // An ordinary exit would wait for a kernel that is still running.
  for (const Finding& finding : findings)
    if (finding.kind == "timeout") _exit(code);
  return code;
}

}  // namespace specrun
