# The built-in runbook of "watchbill compare --manual". Edit a copy, and pass it as --manual FILE.
steps:
  - { name: alert opened, minutes: 2 }
  - { name: status read, minutes: 3, reads: true } # a step that reads counts as one read
  - { name: queue read, minutes: 3, reads: true }
  - { name: workers read, minutes: 2, reads: true }
  - { name: target queried, minutes: 8, reads: true }
  - { name: window confirmed, minutes: 6, reads: true }
  - { name: decision, minutes: 4 }
  - { name: action, minutes: 3 }
  - { name: record, minutes: 3 }
