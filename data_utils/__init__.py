"""From files to rows: reading, known tasks, collators and augmentation."""
