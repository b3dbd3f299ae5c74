engine: auto
lanes: null
threads: null
self_collision: true
max_contacts: null
