// hls::stream for the emulator: a cursor into a buffer that runtime.hpp owns and keeps roomy.
#ifndef PG_NATIVE_HLS_STREAM_H
#define PG_NATIVE_HLS_STREAM_H
#define PG_NATIVE

namespace hls {

template <class T> struct stream {
  T* next;
  T* end;        // of the beats that may be read
  bool blocked;  // what full() says
  bool asked;    // full() was called, so the writer copes with back-pressure itself
  bool written;  // in this step
  bool misused;  // read while empty, or written twice in a step: either would leave the buffer
  bool many;     // several steps are being made at once

  bool empty() const { return next == end; }
  bool full() { asked = true; return blocked; }
  T read() {
    if (!empty()) return *next++;
    misused = true;
    return T();
  }
  void write(const T& beat) {
    if (written && !many) misused = true;
    else *next++ = beat;
    written = true;
  }
#include <stream_calls.h>
};

}  // namespace hls
#endif
