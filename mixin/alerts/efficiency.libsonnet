// Healthy GPUs that are underused. Each alert is opt-in.
function(config)
  local reported = (import '../lib/reported.libsonnet')(config);

  local starved = reported(
    ['starved'],
    'GPUStarved',
    'info',
    '30m',
    summary='A GPU spends much of a run waiting.',
    finding='%(theGPU)s waits for much of its run.',
    action='Compare its idle gaps with the CPU and I/O wait of the host on the node dashboard.',
    notice=true,
  );

  local fewSMsActive = reported(
    ['few_sms_active'],
    'GPUFewSMsActive',
    'info',
    '30m',
    summary='A GPU looks fully utilised while most of its SMs are idle.',
    finding='%(theGPU)s looks fully utilised with few of its SMs active.',
    action='Look for an MPS limit, small batches, or a job that waits in a collective.',
    notice=true,
  );

  (if config.enableStarvedAlert then [starved] else []) +
  (if config.enableFewSMsActiveAlert then [fewSMsActive] else [])
