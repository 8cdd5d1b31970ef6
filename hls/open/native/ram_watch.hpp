// Where watched_ram.h notes the lines that use a RAM beyond its end, or read it before writing.
#ifndef PG_NATIVE_RAM_WATCH_HPP
#define PG_NATIVE_RAM_WATCH_HPP
#define PG_WATCH_RAM

namespace pg {
namespace native {

struct finding {  // mirrored in pulsegate/firmware/ram_watch.py
  const char* file;  // none ends the list
  int line, beyond_end;
};
extern "C" finding findings[256] = {};

inline void note(bool beyond_end, const char* file, int line) {
  for (finding& f : findings) {
    if (!f.file) f = {file, line, beyond_end};
    if (f.file == file && f.line == line && f.beyond_end == beyond_end) return;
  }
}

inline unsigned long long noise() {
  static unsigned long long x = 1;
  x = x * 6364136223846793005ULL + 1442695040888963407ULL;
  return x ^ x >> 32;
}

}  // namespace native
}  // namespace pg
#endif
