engine: auto
lanes: null
threads: null
