// Numbers the records and tags each one.
//
// In: a header for every record, and a score for every whole one. Out: a packet of record number,
// score, good and flags. A flagged record gets the highest score. Five clocks a record.
#ifndef PG_TES_DENSE_VERDICT_HPP
#define PG_TES_DENSE_VERDICT_HPP
#include "record.hpp"

namespace pg {
namespace tes {
namespace dense {

struct verdict {
  header::beat_t record = 0;
  ap_uint<32> number = 0, score = 0, good_records = 0;
  ap_uint<2> field = 0;
  bool loaded = false;

  bool step(hls::stream<header::beat_t>& headers, hls::stream<ap_uint<32> >& scores,
            hls::stream<ap_uint<32> >& packets, ap_uint<32>& records_good) {
#pragma HLS INLINE
    const bool awaits_score = field == 0 && header{record}.whole();
    const bool loads = !loaded && !headers.empty();
    const bool sends = loaded && (!awaits_score || !scores.empty());
    if (loads) {
      record = headers.read();
      loaded = true;
    }
    if (sends) {
      if (awaits_score) score = scores.read();
      const ap_uint<32> flags = header{record}.flags();
      const ap_uint<32> good = flags == 0 && score <= header{record}.threshold();
      const ap_uint<32> shown = flags == 0 ? score : ap_uint<32>(0xffffffffu);
      packets.write(field == 0 ? number : field == 1 ? shown : field == 2 ? good : flags);
      if (field == 3) {
        ++number;
        good_records += good;
        loaded = false;
      }
      ++field;
    }
    records_good = good_records;
    return loads || sends;
  }
};

}  // namespace dense
}  // namespace tes
}  // namespace pg
#endif
