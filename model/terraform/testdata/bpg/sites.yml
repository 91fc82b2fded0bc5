ams: { node: n1, data_disks: [100] }
fra: { node: n2, cores: 4 }
