// The types of cuFFT that kernels and callbacks use. The library itself is host code.
#include <cuComplex.h>

typedef float cufftReal;
typedef double cufftDoubleReal;
typedef cuComplex cufftComplex;
typedef cuDoubleComplex cufftDoubleComplex;

#define SPECRUN_CALLBACKS(__letter, __type)                                   \
  typedef __type (*cufftCallbackLoad##__letter)(void*, size_t, void*, void*); \
  typedef void (*cufftCallbackStore##__letter)(void*, size_t, __type, void*, void*);

SPECRUN_CALLBACKS(R, cufftReal)
SPECRUN_CALLBACKS(D, cufftDoubleReal)
SPECRUN_CALLBACKS(C, cufftComplex)
SPECRUN_CALLBACKS(Z, cufftDoubleComplex)
