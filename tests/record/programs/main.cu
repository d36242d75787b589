// Launches the kernels of two files. With a number as its argument, that launch of `gather` reads far away.
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "hopper.cu"
#include "kernels.cu"

template <typename T>
T* on_device(std::vector<T> values) {
  T* memory;
  cudaMalloc(&memory, values.size() * sizeof(T));
  cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return memory;
}

template <typename T>
T* ramp(int count, T step = 1) {
  std::vector<T> values(count);
  for (int i = 0; i < count; i++) values[i] = (i + 1) * step;
  return on_device(values);
}

void launch_sound_kernels() {
  float *x = ramp(300, 0.25f), *y = ramp(300, 0.5f);
  for (int n : {100, 100, 300, 100}) saxpy<<<(n + 127) / 128, 128>>>(1.1f, x, y, n);

  float weights[] = {0.25f, 0.5f, 0.125f};
  cudaMemcpyToSymbol(ops::weights, weights, sizeof weights);
  ops::filter<float, 3><<<1, 32>>>({x + 8, 32, ramp(32, 0.0f), {-6, 7}});

  int *numbers = ramp<int>(128), *next = ramp<int>(128);
  copy_then_double<<<1, 64>>>(numbers, numbers + 64);
  total<<<1, 32>>>(numbers, numbers + 128, ramp(1, 0));
  advance<<<1, 3>>>(on_device<Particle>({{'a', 0, 1}, {'b', 5, -2}, {'c', 1, 0.5}}), 0.1);

  float* managed;
  cudaMallocManaged(&managed, 3 * sizeof(float));
  managed[0] = managed[1] = managed[2] = 5;
  halve<<<1, 3>>>(managed);

  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  int* reversed = ramp(128, 0);
  cudaDeviceSynchronize();
  reverse<<<1, 128, 128 * sizeof(int), stream>>>(next, reversed);
  rotate<<<1, 32>>>(next, ramp(32, 0));

  cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {2, 1, 1};
  cudaLaunchConfig_t configuration = {4, 1, 0, nullptr, &cluster, 1};
  cudaLaunchKernelEx(&configuration, exchange, ramp<int>(4));

  int *first = ramp(4, 0), *second = ramp(4, 0);
  void* arguments[] = {&first, &second};
  cudaLaunchCooperativeKernel((void*)mirror, 4, 1, arguments);

  // Four rows of six values, twelve apart, from the ninth value on.
  void* encode;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault);
  CUtensorMap map;
  cuuint64_t shape[] = {6, 4}, strides[] = {48};
  cuuint32_t box[] = {4, 2}, steps[] = {1, 1};
  ((decltype(&cuTensorMapEncodeTiled))encode)(
      &map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, x + 8, shape, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
      CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  corner<<<1, 1>>>(map, 1, ramp(8, 0.0f));

  float first_value;
  cudaMemcpy(&first_value, y, sizeof first_value, cudaMemcpyDeviceToHost);
  printf("y[0] is %.2f\n", first_value);
}

void launch_unsound_kernels() {
  int *y = ramp(2, 0), *pinned;
  through_table<<<1, 2>>>(on_device<int*>({ramp(1, 7), ramp(1, 8)}), y);
  cudaMallocHost(&pinned, 2 * sizeof(int));
  pinned[0] = pinned[1] = 3;
  from_host<<<1, 2>>>(pinned, y);
  read_clock<<<1, 1>>>(ramp(1, 0LL));
  overrun<<<1, 4>>>(ramp(3, 0));
  idle<<<1, 1>>>(y);

  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  in_graph<<<1, 2, 0, stream>>>(y);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, stream);
}

int main(int count, char** words) {
  if (count > 1) {
    int *x = ramp<int>(4), *y = ramp(2, 0);
    long long *near = on_device<long long>({3, 1}), *far = on_device<long long>({3, -(1LL << 40)});
    for (int left = atoi(words[1]); left > 0; left--) gather<<<1, 2>>>(x, left > 1 ? near : far, y);
  } else {
    launch_sound_kernels();
    launch_unsound_kernels();
  }
  cudaError_t error = cudaDeviceSynchronize();
  if (error) fprintf(stderr, "%s\n", cudaGetErrorName(error));
  return error ? 7 : 0;
}
