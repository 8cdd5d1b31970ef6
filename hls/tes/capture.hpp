// The front of a core for one channel's records: frames them, and hands each code to `Body`.
//
// In:   a code a beat, TLAST on a record's last. `Streams` are the Body's inputs and outputs.
// Out:  a header for every record.
// Rate: a code a clock.
// C:    what `framer` needs.
#ifndef PG_TES_CAPTURE_HPP
#define PG_TES_CAPTURE_HPP
#include "framer.hpp"

namespace pg {
namespace tes {

template <class C, class Body, class... Streams> struct capture {
  framer<C> frame;
  Body body;

  bool step(hls::stream<sample_t>& samples, hls::stream<Streams>&... streams,
            hls::stream<header::beat_t>& headers, ap_uint<1> apply, ap_uint<32> threshold,
            ap_uint<1> negative, typename C::rail_t low_code, typename C::rail_t high_code,
            code_t flat_span, ap_uint<32>& samples_taken, ap_uint<32>& records_taken,
            ap_uint<32>& records_misframed) {
#pragma HLS INLINE
    if (apply) frame.adopt(threshold, negative, low_code, high_code, flat_span);
    const bool takes = body.ready() && !samples.empty();
    const bool told = frame.first && body.listen(streams...);
    if (takes) {
      const framed sample = frame.take(samples.read());
      body.take(frame, sample, streams...);
      if (sample.ends) {
        headers.write(header::pack(frame.flags(sample), frame.negative, 0, frame.threshold));
      }
    }
    samples_taken = frame.taken;
    records_taken = frame.records;
    records_misframed = frame.misframed;
    return takes || told;
  }

#ifdef PG_NATIVE
  // The emulator takes the middle of a record in plain loops.
  int plain_steps() const { return frame.middle_samples(); }
  static bool is_plain(const sample_t& beat) { return !beat.last; }
  void plain_run(const sample_t* beats, int count, hls::stream<Streams>&... streams,
                 hls::stream<header::beat_t>&) {
    body.take_middle(frame, beats, count, streams...);
    frame.pass(beats, count);
  }
#endif
};

}  // namespace tes
}  // namespace pg
#endif
