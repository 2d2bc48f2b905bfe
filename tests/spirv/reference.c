// Runs a compute shader on the first Vulkan device, for rebuild.py. Each file is updated in place.
//
//     reference SHADER.spv GROUPS [KIND BINDING FILE]...
//
// KIND is `storage`, `uniform`, `push`, `address` (a buffer whose address is the next push constant)
// or `image:VIEW_TYPE:FORMAT:WIDTH:HEIGHT:DEPTH:LAYERS`, in Vulkan's numbers.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define MOST 16
#define INFO(type, name, ...) (&(Vk##type){.sType = VK_STRUCTURE_TYPE_##name, __VA_ARGS__})
#define CHECK(call) if (call) fprintf(stderr, "line %d failed\n", __LINE__), exit(1)

static VkDevice device;
static struct Slot { char *path; void *bytes; size_t size; VkBuffer buffer; VkImage image; VkBufferImageCopy all; } slots[MOST];

static void *contents(char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    CHECK(!file);
    void *bytes = malloc(1 << 20);
    *size = fread(bytes, 1, 1 << 20, file);
    fclose(file);
    return bytes;
}

// lavapipe has one type of memory, which serves for everything.
static VkDeviceMemory allocate(void) {
    VkDeviceMemory memory;
    CHECK(vkAllocateMemory(device, INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = 1 << 20,
        .pNext = INFO(MemoryAllocateFlagsInfo, MEMORY_ALLOCATE_FLAGS_INFO, .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)), 0, &memory));
    return memory;
}

static void open_device(void) {
    VkInstance instance;
    VkPhysicalDevice physical;
    CHECK(vkCreateInstance(INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO,
        .pApplicationInfo = INFO(ApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3)), 0, &instance));
    CHECK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical) < 0);
    VkPhysicalDeviceFeatures2 *features = INFO(PhysicalDeviceFeatures2, PHYSICAL_DEVICE_FEATURES_2,
        .pNext = INFO(PhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES));
    vkGetPhysicalDeviceFeatures2(physical, features);
    CHECK(vkCreateDevice(physical, INFO(DeviceCreateInfo, DEVICE_CREATE_INFO, .pNext = features, .queueCreateInfoCount = 1,
        .pQueueCreateInfos = INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1})), 0, &device));
}

static void make_buffer(struct Slot *slot, char *path) {
    void *first = contents(slot->path = path, &slot->size);
    VkDeviceMemory memory = allocate();
    CHECK(vkCreateBuffer(device, INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = slot->size,
        .usage = 0x33 | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT), 0, &slot->buffer));
    CHECK(vkBindBufferMemory(device, slot->buffer, memory, 0) || vkMapMemory(device, memory, 0, slot->size, 0, &slot->bytes));
    memcpy(slot->bytes, first, slot->size);
}

static VkImageView make_image(struct Slot *slot, char *kind) {
    unsigned type, format, layers;
    VkExtent3D size;
    VkImageView view;
    CHECK(sscanf(kind, "image:%u:%u:%u:%u:%u:%u", &type, &format, &size.width, &size.height, &size.depth, &layers) != 6);
    CHECK(vkCreateImage(device, INFO(ImageCreateInfo, IMAGE_CREATE_INFO, .imageType = type < 3 ? type : VK_IMAGE_TYPE_2D,
        .flags = type == VK_IMAGE_VIEW_TYPE_CUBE ? VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT : 0, .format = format,
        .extent = size, .mipLevels = 1, .arrayLayers = layers, .samples = 1, .usage = 0xb), 0, &slot->image));
    CHECK(vkBindImageMemory(device, slot->image, allocate(), 0));
    CHECK(vkCreateImageView(device, INFO(ImageViewCreateInfo, IMAGE_VIEW_CREATE_INFO, .image = slot->image, .viewType = type,
        .format = format, .subresourceRange = {1, 0, 1, 0, layers}), 0, &view));
    slot->all = (VkBufferImageCopy){.imageSubresource = {1, 0, 0, layers}, .imageExtent = size};
    return view;
}

static void wait_for_all(VkCommandBuffer commands) {
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, 0, 0, 0, 0, 0);
}

int main(int count, char **args) {
    VkDescriptorSetLayoutBinding bindings[MOST];
    VkWriteDescriptorSet writes[MOST];
    VkDescriptorBufferInfo buffers[MOST];
    VkDescriptorImageInfo images[MOST];
    uint64_t push[16];
    int used = 0, bound = 0, addresses = 0;
    open_device();
    for (char **arg = args + 3; arg < args + count; arg += 3) {
        struct Slot *slot = &slots[used++];
        make_buffer(slot, arg[2]);
        if (**arg == 'p') {
            memcpy(push, slot->bytes, slot->size);
        } else if (**arg == 'a') {
            push[addresses++] = vkGetBufferDeviceAddress(device, INFO(BufferDeviceAddressInfo, BUFFER_DEVICE_ADDRESS_INFO, .buffer = slot->buffer));
        } else {
            VkDescriptorType type = **arg == 'i' ? VK_DESCRIPTOR_TYPE_STORAGE_IMAGE
                : **arg == 'u' ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
            buffers[bound] = (VkDescriptorBufferInfo){slot->buffer, 0, slot->size};
            if (**arg == 'i') images[bound] = (VkDescriptorImageInfo){0, make_image(slot, *arg), VK_IMAGE_LAYOUT_GENERAL};
            bindings[bound] = (VkDescriptorSetLayoutBinding){atoi(arg[1]), type, 1, VK_SHADER_STAGE_COMPUTE_BIT};
            writes[bound] = *INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstBinding = atoi(arg[1]), .descriptorCount = 1,
                .descriptorType = type, .pBufferInfo = &buffers[bound], .pImageInfo = &images[bound]);
            bound++;
        }
    }

    size_t size;
    void *code = contents(args[1], &size);
    VkShaderModule module;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline pipeline;
    VkDescriptorPool pool;
    VkDescriptorSet set;
    CHECK(vkCreateShaderModule(device, INFO(ShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = code), 0, &module));
    CHECK(vkCreateDescriptorSetLayout(device, INFO(DescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = bound, .pBindings = bindings), 0, &set_layout));
    CHECK(vkCreatePipelineLayout(device, INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1, .pSetLayouts = &set_layout,
        .pushConstantRangeCount = 1, .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof push}), 0, &layout));
    CHECK(vkCreateComputePipelines(device, 0, 1, INFO(ComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO, .layout = layout,
        .stage = *INFO(PipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module, .pName = "main")), 0, &pipeline));
    CHECK(vkCreateDescriptorPool(device, INFO(DescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 3,
        .pPoolSizes = (VkDescriptorPoolSize[]){{VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, MOST}, {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, MOST}, {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, MOST}}), 0, &pool));
    CHECK(vkAllocateDescriptorSets(device, INFO(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = pool, .descriptorSetCount = 1, .pSetLayouts = &set_layout), &set));
    for (int i = 0; i < bound; i++) writes[i].dstSet = set;
    vkUpdateDescriptorSets(device, bound, writes, 0, 0);

    VkCommandPool command_pool;
    VkCommandBuffer commands;
    VkQueue queue;
    CHECK(vkCreateCommandPool(device, INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), 0, &command_pool));
    CHECK(vkAllocateCommandBuffers(device, INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = command_pool, .commandBufferCount = 1), &commands));
    CHECK(vkBeginCommandBuffer(commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
    for (struct Slot *it = slots; it < slots + used; it++)
        if (it->image) vkCmdCopyBufferToImage(commands, it->buffer, it->image, VK_IMAGE_LAYOUT_GENERAL, 1, &it->all);
    wait_for_all(commands);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, 0);
    vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof push, push);
    vkCmdDispatch(commands, atoi(args[2]), 1, 1);
    wait_for_all(commands);
    for (struct Slot *it = slots; it < slots + used; it++)
        if (it->image) vkCmdCopyImageToBuffer(commands, it->image, VK_IMAGE_LAYOUT_GENERAL, it->buffer, 1, &it->all);
    CHECK(vkEndCommandBuffer(commands));
    vkGetDeviceQueue(device, 0, 0, &queue);
    CHECK(vkQueueSubmit(queue, 1, INFO(SubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands), 0) || vkQueueWaitIdle(queue));

    for (struct Slot *it = slots; it < slots + used; it++) {
        FILE *file = fopen(it->path, "wb");
        CHECK(!file || fwrite(it->bytes, 1, it->size, file) != it->size || fclose(file));
    }
}
