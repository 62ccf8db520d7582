# Two machines of four GPUs. On each, launch with --machine_rank (0 or 1) and the --main_process_ip of machine 0.
# num_processes counts the GPUs of all machines. docs/gpu.md says what needs a disk that they share.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 8
machine_rank: 0
main_process_port: 29500
rdzv_backend: static
same_network: true
gpu_ids: all
