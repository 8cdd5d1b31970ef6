// A FIFO under any data, any reader, any resets, and a writer that claims a place CLAIMS clocks
// after it saw room, and puts its beat after LATENCY. One beat, chosen freely, is followed from end to end.
module fifo_proof #(parameter BLOCK = 0, ADDRESS_BITS = 3, SLACK = 0, CLAIMS = 0, LATENCY = 0) (
  input clk, resets, offers, reads, chooses,
  input in
);
  localparam MOST_HELD = 1 << ADDRESS_BITS;
  localparam MOST_WAIT = BLOCK ? 3 : 1;

  reg begun = 0;
  always @(posedge clk) begun <= 1;
  wire rst_n = begun && !resets;

  wire full, valid;
  wire beat;
  reg [LATENCY:0] stages = 0;
  wire [LATENCY:0] writes = stages << 1 | (offers && !full);
  wire claim = writes[CLAIMS], put = writes[LATENCY], take = reads && valid;
  tiny_fifo #(.WIDTH(1), .ADDRESS_BITS(ADDRESS_BITS), .SLACK(SLACK), .BLOCK(BLOCK)) fifo (.*);

  reg [ADDRESS_BITS+1:0] held = 0, ahead = 0;
  reg [2:0] waited = 0;
  reg following = 0;
  reg followed = 0;
  always @(posedge clk) begin
    stages <= writes;
    held <= held + put - take;
    waited <= held && !valid ? waited + 1 : 0;
    if (!following) {following, followed, ahead} <= {put && chooses, in, held - take};
    else if (take) {following, ahead} <= {ahead != 0, ahead - 1'b1};
    if (!rst_n) {stages, held, waited, following} <= 0;
  end

  always @* if (begun) begin
    assert (held <= MOST_HELD);                           // it never overflows
    assert (!valid || held);                              // nor invents a beat
    assert (waited <= MOST_WAIT);                         // nor keeps one back
    if (following && !ahead && valid) assert (beat == followed);  // nor changes or reorders one
  end
endmodule
