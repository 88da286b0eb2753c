<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x0000000f,,0x0000000f" gp_index="1">
    <object type="Package" os_index="0" cpuset="0x00000003,,0x00000003" gp_index="2">
      <object type="NUMANode" os_index="0" cpuset="0x00000003,,0x00000003" gp_index="3" local_memory="64000000000"/>
      <object type="Core" os_index="0" cpuset="0x00000001,,0x00000001" gp_index="4">
        <object type="PU" os_index="0" gp_index="5"/>
        <object type="PU" os_index="64" gp_index="6"/>
      </object>
      <object type="Core" os_index="1" cpuset="0x00000002,,0x00000002" gp_index="7">
        <object type="PU" os_index="1" gp_index="8"/>
        <object type="PU" os_index="65" gp_index="9"/>
      </object>
      <object type="PCIDev" gp_index="10" pci_busid="0000:02:00.0" pci_type="0300 [1a03:2000]"/>
      <object type="PCIDev" gp_index="11" pci_busid="0000:17:00.0" pci_type="0302 [10de:20b0]"/>
    </object>
    <object type="Package" os_index="1" cpuset="0x0000000c,,0x0000000c" gp_index="12">
      <object type="NUMANode" os_index="1" cpuset="0x0000000c,,0x0000000c" gp_index="13" local_memory="32000000000"/>
      <object type="Core" os_index="0" cpuset="0x00000004,,0x00000004" gp_index="14">
        <object type="PU" os_index="2" gp_index="15"/>
        <object type="PU" os_index="66" gp_index="16"/>
      </object>
      <object type="Core" os_index="1" cpuset="0x00000008,,0x00000008" gp_index="17">
        <object type="PU" os_index="3" gp_index="18"/>
        <object type="PU" os_index="67" gp_index="19"/>
      </object>
      <object type="PCIDev" gp_index="20" pci_busid="0000:ca:00.0" pci_type="0380 [1002:740f]">
        <object type="OSDev" gp_index="21" name="rsmi1">
          <info name="RSMIVRAMSize" value="16777216"/>
        </object>
      </object>
      <object type="PCIDev" gp_index="22" pci_busid="0000:b1:00.0" pci_type="0380 [1002:740f]">
        <object type="OSDev" gp_index="23" name="rsmi0">
          <info name="RSMIVRAMSize" value="16777216"/>
        </object>
      </object>
    </object>
  </object>
  <distances2 type="OSDev" nbobjs="2" kind="9" name="XGMIBandwidth" indexing="gp">
    <indexes length="6">21 23 </indexes>
    <u64values length="28">1000000 50000 50000 1000000 </u64values>
  </distances2>
</topology>
