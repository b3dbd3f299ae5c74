kind: wandb
project: microduck-sim2real
entity: null
group: null
mode: offline # Needs no account. Use online after `wandb login`, or upload later with `wandb sync`.
