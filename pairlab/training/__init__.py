"""The engine that all jobs share: its flags, the Trainer subclass, output layers, LoRA, SMART, distillation."""
