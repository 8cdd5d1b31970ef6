// In a core with a user's kernels, clang checks array indices and divisors. One that is wrong ends
// the run with its file and line, where it would have ended the process.
#ifndef PG_NATIVE_GUARDS_HPP
#define PG_NATIVE_GUARDS_HPP
#define PG_GUARDED

namespace pg {
namespace native {

struct source_line {  // how every record that clang hands to a sanitiser begins
  const char* file;
  unsigned line;
};

static __thread struct {
  void* escape[5];
  const source_line* place;
  bool divided;
} guard;

[[noreturn]] __attribute__((noinline)) static void escape(const source_line* place, bool divided) {
  guard.place = place;
  guard.divided = divided;
  __builtin_longjmp(guard.escape, 1);
}
extern "C" void __ubsan_handle_out_of_bounds_abort(const source_line* at) { escape(at, false); }
extern "C" void __ubsan_handle_divrem_overflow_abort(const source_line* at) { escape(at, true); }

}  // namespace native
}  // namespace pg
#endif
