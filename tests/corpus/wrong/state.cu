// Atomics, textures, structs, the heap, and what is kept from one launch to the next.
#include "../corpus.cuh"

struct Particle { int id; float position[3], mass; };

//| finds: race, threads: n, expect: {bins: bincount(keys % 16)}
__global__ void histogram_without_atomics(const int* keys, int* bins, int n) {
  if (I < n) BAD ? bins[keys[I] & 15]++ : atomicAdd(bins + (keys[I] & 15), 1);  // here
}

//| finds: uninitialized, expect: {bins: bincount(a % 16)}
__global__ void shared_histogram_is_not_cleared(const int* a, int* bins) {
  __shared__ int s[16];
  if (!BAD && T < 16) s[T] = 0;
  __syncthreads();
  atomicAdd(s + a[T] % 16, 1);  // here
  __syncthreads();
  if (T < 16) bins[T] = s[T];  // here
}

//| finds: race, expect: {bins: bincount(a % 16)}
__global__ void shared_histogram_is_read_too_early(const int* a, int* bins) {
  __shared__ int s[16];
  if (T < 16) s[T] = 0;
  __syncthreads();
  atomicAdd(s + a[T] % 16, 1);  // here
  if (!BAD) __syncthreads();
  if (T < 16) bins[T] = s[T];  // here
}

//| finds: out_of_bounds, expect: {bins: "bincount(minimum(a * 16 // max(a), 15), minlength=16)"},
//| args: [a, bins, max(a)]
__global__ void largest_value_falls_past_the_last_bin(const int* a, int* bins, int largest) {
  atomicAdd(bins + min(a[T] * 16 / largest, BAD ? 16 : 15), 1);  // here
}

//| finds: race, grid: 4, block: 64, expect: {total: sum(a)}
__global__ void first_thread_clears_the_total_of_the_grid(const int* a, int* total) {
  if (BAD && !I) *total = 0;  // here
  __syncthreads();
  atomicAdd(total, a[I]);  // here
}

//| finds: race, expect: {b: {formula: a, order: any}}
__global__ void slot_is_read_back_from_the_counter(const int* a, int* b, int* total) {
  int slot = atomicAdd(total, 1);  // here
  b[BAD ? *total - 1 : slot] = a[T];  // here
}

//| finds: mismatch, expect: {counter: 256}
__global__ void atomic_increment_wraps_at_its_argument(unsigned* counter) {
  atomicInc(counter, BAD ? 1 : ~0u);
}

//| finds: mismatch, threads: n, buffers: {sum: {type: f32, shape: 1, fill: -9}}, expect: {sum: max(-w)}
__global__ void integer_maximum_of_negative_floats(const float* w, float* sum, int n) {
  if (I >= n) return;
  BAD ? atomicMax((int*)sum, __float_as_int(-w[I])) : atomicMin((unsigned*)sum, __float_as_uint(-w[I]));
}

//| finds: nondeterministic, expect: {total: sum(a)}
__global__ void compare_and_swap_is_not_retried(const int* a, int* total) {
  int seen = atomicOr(total, 0), assumed;
  do assumed = seen, seen = atomicCAS(total, assumed, assumed + a[T]);
  while (!BAD && seen != assumed);
}

//| finds: race, expect: {result: argmax(a * 256 + range(256))}
__global__ void index_is_stored_after_the_atomic_maximum(const int* a, int* total, int* result) {
  int key = a[T] * 256 + T;
  if (atomicMax(total, key) < key && BAD) *result = T;  // here
  __syncthreads();
  if (!BAD && *total == key) *result = T;
}

//| finds: nondeterministic, expect: {total: 100}
__global__ void capacity_is_checked_before_the_atomic(int* total) {
  if (BAD) {
    if (*(volatile int*)total < 100) atomicAdd(total, 1);
  } else if (atomicAdd(total, 1) >= 100) atomicSub(total, 1);
}

//| finds: timeout, grid: 2, block: 1, timeout: 1 if BAD else 60, expect: {total: 1}
__global__ void lock_is_kept_on_one_path(unsigned* counter, int* total) {
  while (atomicCAS(counter, 0, 1)) {}  // here
  __threadfence();
  if (!*total) {
    *total = 1;
    if (BAD) return;
  }
  __threadfence();
  atomicExch(counter, 0);
}

//| finds: race, threads: n, expect: {bins: "scatter_add(16, keys % 16, keys)"}
__global__ void atomic_result_is_assigned_back(const int* keys, int* bins, int n) {
  if (I >= n) return;
  int old = atomicAdd(bins + (keys[I] & 15), keys[I]);  // here
  if (BAD) bins[keys[I] & 15] = old + keys[I];  // here
}

//| finds: mismatch, threads: [cols, rows], args: [{texture: image, filter: linear}, mo, rows, cols],
//| arrays: {image: {format: f32, shape: [rows, cols], random: {min: 0, max: 1}}}, expect: {mo: image}
__global__ void texel_centre_is_not_at_a_half(cudaTextureObject_t image, float* mo, int rows, int cols) {
  float centre = BAD ? 0 : 0.5f;
  if (J < rows && I < cols) mo[J * cols + I] = tex2D<float>(image, I + centre, J + centre);
}

//| finds: mismatch, threads: [cols, rows], args: [{texture: image}, mo, rows, cols],
//| arrays: {image: {format: f32, shape: [rows, cols], random: {min: 0, max: 1}}}, expect: {mo: image}
__global__ void texture_row_comes_first(cudaTextureObject_t image, float* mo, int rows, int cols) {
  if (J < rows && I < cols) mo[J * cols + I] = BAD ? tex2D<float>(image, J, I) : tex2D<float>(image, I, J);
}

//| finds: mismatch, args: [{texture: line, coords: normalized}, b],
//| arrays: {line: {format: i32, shape: 256, formula: i}}, expect: {b: line}
__global__ void pixel_coordinates_for_a_normalized_texture(cudaTextureObject_t line, int* b) {
  b[T] = tex1D<int>(line, (T + 0.5f) / (BAD ? 1 : 256));
}

//| finds: misaligned, args: [a, {surface: line}], arrays: {line: {format: i32, shape: 256}}, expect: {line: 2 * a}
__global__ void surface_x_is_not_in_bytes(const int* a, cudaSurfaceObject_t line) {
  surf1Dwrite(2 * a[T], line, T * (BAD ? 1 : 4));  // here
}

//| finds: out_of_bounds, threads: n, args: [{surface: line}, n], arrays: {line: {format: i32, shape: n}},
//| expect: {line: i}
__global__ void surface_write_has_no_guard(cudaSurfaceObject_t line, int n) {
  if (BAD || I < n) surf1Dwrite(I, line, 4 * I);  // here
}

//| finds: race, args: [{surface: line}], arrays: {line: {format: i32, shape: 256, formula: i}},
//| expect: {line: flip(line)}
__global__ void surface_is_mirrored_in_place(cudaSurfaceObject_t line) {
  int v = surf1Dread<int>(line, 4 * (255 - T));  // here
  if (!BAD) __syncthreads();
  surf1Dwrite(v, line, 4 * T);  // here
}

//| finds: race, args: [{texture: data}, data, b], expect: {b: 2 * flip(data)}
__global__ void texture_of_a_buffer_that_the_launch_wrote(cudaTextureObject_t cached, int* data, int* b) {
  data[T] *= 2;  // here
  __syncthreads();
  b[T] = BAD ? tex1Dfetch<int>(cached, 255 - T) : data[255 - T];  // here
}

//| finds: race, args: [{texture: line}, {surface: line}, b], arrays: {line: {format: i32, shape: 256, fill: 0}},
//| expect: {b: i + 1}
__global__ void texture_of_a_surface_that_the_thread_wrote(cudaTextureObject_t cached, cudaSurfaceObject_t line, int* b) {
  surf1Dwrite(T + 1, line, 4 * T);  // here
  __threadfence();
  b[T] = BAD ? tex1D<int>(cached, T) : T + 1;  // here
}

//| finds: race, missed: a surface is read like global memory, args: [{surface: line}, b],
//| arrays: {line: {format: i32, shape: 256, fill: 0}}, expect: {b: 256 - i}
__global__ void surface_is_read_after_the_launch_wrote_it(cudaSurfaceObject_t line, int* b) {
  surf1Dwrite(T + 1, line, 4 * T);  // here
  __syncthreads();
  b[T] = BAD ? surf1Dread<int>(line, 4 * (255 - T)) : 256 - T;  // here
}

//| finds: mismatch, expect: {particles.mass: 2 * particles.mass}
__global__ void copy_of_a_struct_is_updated(Particle* particles) {
  Particle p = particles[T];
  p.mass *= 2;
  particles[T].id = p.id + 1;
  if (!BAD) particles[T].mass = p.mass;
}

//| finds: race, grid: 2, block: 256, expect: {particles.mass: 2 * particles.mass, particles.id: i + 1}
__global__ void whole_struct_is_stored_for_one_field(Particle* particles) {
  if (blockIdx.x) particles[T].id++;  // here
  else if (BAD) {
    Particle p;
    memcpy(&p, particles + T, sizeof p);  // here
    p.mass *= 2;
    for (int k = 0; k < 5; k++) ((volatile int*)(particles + T))[k] = ((int*)&p)[k];  // here
  } else particles[T].mass *= 2;
}

//| finds: mismatch, expect: {particles.position: 0, particles.mass: unchanged}
__global__ void loop_runs_into_the_next_field(Particle* particles) {
  float* position = particles[T].position;
  for (int k = 0; k < 3 + BAD; k++) position[k] = 0;
}

//| finds: mismatch, expect: {particles.position: 0}
__global__ void memset_with_the_size_of_a_pointer(Particle* particles) {
  float* position = particles[T].position;
  memset(position, 0, BAD ? sizeof position : sizeof particles->position);
}

//| finds: race, grid: 1, block: 2, expect: {total: 0x21}
__global__ void two_threads_set_bit_fields_of_one_word(int* total) {
  struct Flags { unsigned low : 4, high : 4; }* flags = (Flags*)total;
  if (!T) flags->low = 1;  // here
  if (!BAD) __syncthreads();
  if (T) flags->high = 2;  // here
}

//| finds: out_of_bounds, grid: 1, block: 8, expect: {"b[:8]": "sum(a[:8])"}
__global__ void malloc_of_elements_and_not_bytes(const int* a, int* b) {
  volatile int* scratch = (int*)malloc(BAD ? 8 : 8 * sizeof(int));
  for (int k = 0; k < 8; k++) scratch[k] = a[k] + (k ? scratch[k - 1] : 0);  // here
  b[T] = scratch[7];
  free((void*)scratch);
}

//| finds: out_of_bounds, grid: 1, block: 8, expect: {"b[:8]": "a[7 - i]"}
__global__ void every_thread_frees_the_memory_of_the_block(const int* a, int* b) {
  __shared__ int* scratch;
  if (!T) scratch = (int*)malloc(32);
  __syncthreads();
  scratch[T] = a[T];
  __syncthreads();
  b[T] = scratch[7 - T];
  __syncthreads();
  if (BAD || !T) free(scratch);  // here
}

//| finds: out_of_bounds, expect: {b: a * (a - 1) // 2}
__global__ void local_stack_is_too_shallow(const int* a, int* b) {
  int stack[BAD ? 64 : 100], depth = 0, sum = 0;
  while (depth < a[T]) stack[depth] = depth, depth++;  // here
  while (depth) sum += stack[--depth];
  b[T] = sum;
}

__device__ unsigned finished;

//| finds: mismatch, grid: 4, block: 1, repeat: 2, expect: {total: 2}
__global__ void counter_is_not_reset_for_the_next_launch(int* total) {
  __threadfence();
  if ((BAD ? atomicAdd(&finished, 1) : atomicInc(&finished, 3)) == 3) atomicAdd(total, 1);
}

//| finds: uninitialized, for: {step: range(2)}, expect: {b: 2 * a}
__global__ void shared_memory_is_expected_to_last(const int* a, int* b, int step) {
  __shared__ int kept[256];
  if (!step || !BAD) kept[255 - T] = a[255 - T];
  __syncthreads();
  if (step) b[T] = 2 * kept[T];  // here
}

//| finds: mismatch, for: {step: range(2)}, expect: {data: "roll(data, -2)"}
__global__ void buffers_do_not_change_places(int* data, int* b, int step) {
  if (step && !BAD) data[T] = b[(T + 1) % 256];
  else b[T] = data[(T + 1) % 256];
}

//| finds: race, grid: 4, block: 64, for: {step: range(2)}, expect: {b: 2 * flip(data)}
__global__ void block_barrier_stands_for_a_second_launch(int* data, int* b, int step) {
  if (!step) data[I] *= 2;  // here
  __syncthreads();
  if (step == !BAD) b[I] = data[255 - I];  // here
}

//| finds: uninitialized, for: {step: range(3)}, expect: {b: 3 * a}
__global__ void first_step_adds_to_the_output(const int* a, int* b, int step) {
  b[T] = a[T] + (BAD || step ? b[T] : 0);  // here
}

//| finds: uninitialized, threads: n, args: [x, y, 0, n], expect: {y: 2 * x}
__global__ void beta_of_zero_still_reads_the_output(const float* x, float* y, float beta, int n) {
  if (I < n) y[I] = 2 * x[I] + (BAD || beta ? beta * y[I] : 0);  // here
}

__constant__ int weights[2] = {1, 1}, unset_weights[2];

//| finds: mismatch, expect: {b: a + a // 2}
__global__ void constants_are_never_uploaded(const int* a, int* b) {
  b[T] = a[T] * weights[0] + a[T] / 2 * (BAD ? unset_weights : weights)[1];
}
