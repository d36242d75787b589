// Support for the code that call_code.py appends to a source.

namespace __specrun {
template <class _Tp> _Tp __make_value();
template <class _Tp> _Tp __by_value(_Tp);

// This stands in for a kernel whose template arguments cannot be deduced, and for a parameter that is not there.
struct __no_type {
  template <class... _Args> __no_type(_Args...) {}
};

template <int _Index, class _Kernel> struct __nth_parameter { typedef __no_type __type; };
template <class _First, class... _Rest> struct __nth_parameter<0, void (*)(_First, _Rest...)> { typedef _First __type; };
template <int _Index, class _First, class... _Rest>
struct __nth_parameter<_Index, void (*)(_First, _Rest...)> : __nth_parameter<_Index - 1, void (*)(_Rest...)> {};
}  // namespace __specrun
