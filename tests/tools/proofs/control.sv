// The AXI-Lite slave under any master, any resets, and counters that change on every clock.
module control_proof (
  input ap_clk, resets,
  input s_axi_control_AWVALID, s_axi_control_WVALID, s_axi_control_BREADY,
  input s_axi_control_ARVALID, s_axi_control_RREADY,
  input [6:0] s_axi_control_AWADDR, s_axi_control_ARADDR,
  input [31:0] s_axi_control_WDATA, results_sent_value, results_dropped_value,
  input [3:0] s_axi_control_WSTRB
);
  reg begun = 0;
  always @(posedge ap_clk) begun <= 1;
  wire ap_rst_n = begun && !resets;

  wire s_axi_control_AWREADY, s_axi_control_WREADY, s_axi_control_BVALID;
  wire s_axi_control_ARREADY, s_axi_control_RVALID, results_lossless_value;
  wire [1:0] s_axi_control_BRESP, s_axi_control_RRESP;
  wire [31:0] s_axi_control_RDATA;
  tiny_control slave (.*);

  wire b_valid = s_axi_control_BVALID, r_valid = s_axi_control_RVALID;
  wire b_taken = b_valid && s_axi_control_BREADY, r_taken = r_valid && s_axi_control_RREADY;
  reg [1:0] addresses = 0, words = 0, reads = 0;  // taken, and not yet answered
  reg b_waits = 0, r_waits = 0;
  reg [1:0] r_late = 0;
  reg [31:0] r_data = 0;
  always @(posedge ap_clk) begin
    addresses <= addresses + (s_axi_control_AWVALID && s_axi_control_AWREADY) - b_taken;
    words <= words + (s_axi_control_WVALID && s_axi_control_WREADY) - b_taken;
    reads <= reads + (s_axi_control_ARVALID && s_axi_control_ARREADY) - r_taken;
    b_waits <= b_valid && !b_taken;
    r_waits <= r_valid && !r_taken;
    r_late <= reads && !r_valid ? r_late + 1 : 0;
    r_data <= s_axi_control_RDATA;
    if (!ap_rst_n) {addresses, words, reads, b_waits, r_waits, r_late} <= 0;
  end

  always @* if (begun) begin
    // One answer for each request, after it and without waiting for READY.
    assert (addresses < 2 && words < 2 && reads < 2);
    assert (b_valid == (addresses && words));
    assert (!r_valid || reads);
    assert (r_late < 2 || r_valid);
    // An answer is OKAY, and stands unchanged until it is taken.
    assert (!s_axi_control_BRESP && !s_axi_control_RRESP);
    assert (!b_waits || b_valid);
    assert (!r_waits || r_valid && s_axi_control_RDATA == r_data);
    // No request waits for ever.
    assert (addresses || s_axi_control_AWREADY);
    assert (!addresses || words || s_axi_control_WREADY);
    assert (reads || s_axi_control_ARREADY);
  end
endmodule
