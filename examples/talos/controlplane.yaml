# Put the file that `talosctl gen config` writes in place of this one, which has no keys and forms no cluster.
version: v1alpha1
machine:
  type: controlplane
cluster:
  controlPlane:
    endpoint: https://192.0.2.30:6443
