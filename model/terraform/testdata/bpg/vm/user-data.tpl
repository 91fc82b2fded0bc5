#cloud-config
hostname: ${name}
${yamlencode({ packages = packages })}