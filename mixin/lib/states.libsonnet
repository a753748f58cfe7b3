// The states of the time account, each with its heading and its colour on the dashboards.
[
  { name: 'working', title: 'Working', color: 'green' },
  { name: 'slowed_by_fault', title: 'Fault', color: 'red', wasted: true },
  { name: 'slowed_by_design', title: 'Design', color: 'yellow' },
  { name: 'stalled', title: 'Stalled', color: 'purple', wasted: true },
  { name: 'waiting', title: 'Waiting', color: 'blue', wasted: true },
  { name: 'idle', title: 'Idle', color: '#8e8e8e', wasted: true },
  { name: 'down', title: 'Down', color: 'dark-orange', wasted: true },
  { name: 'unknown', title: 'Unknown', color: '#c7c7c7' },
]
