! Rank 2 skips the fence that closes the epoch.
! ranks: 3
! verdict: deadlock
! suspects: [2]
! says: at waits
! says: at stray
program mpif_h_skipped_fence
  implicit none
  include 'mpif.h'
  integer :: rank, cell, window, ierr
  logical :: fixed
  fixed = command_argument_count() > 0
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Win_create(cell, 4_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, ierr)
  call MPI_Win_fence(0, window, ierr)
  if (rank /= 2 .or. fixed) call MPI_Win_fence(0, window, ierr) ! @waits
  call MPI_Barrier(MPI_COMM_WORLD, ierr) ! @stray
  call MPI_Win_free(window, ierr)
  call MPI_Finalize(ierr)
end program
