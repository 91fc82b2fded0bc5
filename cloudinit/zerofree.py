# Zeroes both ends of each run of free blocks in the file system of the current folder. A trim makes the storage
# forget only whole clusters, and cloud-init's replaced copies of the user-data lie in those that are partly in use.
import fcntl, glob, os, struct

EDGE = 1 << 20
FS_IOC_FIEMAP = 0xC020660B
HEADER, EXTENT, BATCH = struct.Struct("=QQIIII"), struct.Struct("=QQQ32x"), 256


def unnamed_file():
    return os.open(".", os.O_TMPFILE | os.O_RDWR, 0o600)


def take_free_space(file):
    size, step = 0, 1 << 30
    while step >= 4096:
        try:
            os.posix_fallocate(file, size, step)
            size += step
        except OSError:
            step //= 8


def runs_of(file):
    """Gives [offset, length] for each part of the file that is in one piece on the disk."""
    runs, offset, disk_end = [], 0, None
    while True:
        request = bytearray(HEADER.pack(offset, 1 << 62, 0, 0, BATCH, 0) + bytes(EXTENT.size * BATCH))
        fcntl.ioctl(file, FS_IOC_FIEMAP, request)
        count = HEADER.unpack_from(request)[3]
        if count == 0:
            return runs
        for i in range(count):
            start, disk_start, length = EXTENT.unpack_from(request, HEADER.size + i * EXTENT.size)
            if (start, disk_start) == (offset, disk_end):
                runs[-1][1] += length
            else:
                runs.append([start, length])
            offset, disk_end = start + length, disk_start + length


# ext4 holds some blocks back even from root, and those would be the smallest runs. This lasts until the guest is off.
for setting in glob.glob("sys/fs/ext4/*/reserved_clusters"):
    with open(setting, "w") as reserved:
        reserved.write("0")

# The spare file leaves the file system room to note what is written.
spare, filler = unnamed_file(), unnamed_file()
os.write(spare, bytes(8 * EDGE))
os.fsync(spare)
take_free_space(filler)
os.close(spare)
os.sync()
for start, length in runs_of(filler):
    zeros = bytes(min(length, EDGE))
    os.pwrite(filler, zeros, start)
    os.pwrite(filler, zeros, start + length - len(zeros))
os.fsync(filler)
